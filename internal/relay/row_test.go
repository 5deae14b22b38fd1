package relay

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"
)

func TestRow_AppendBody(t *testing.T) {
	t.Parallel()
	createdAt := pgtype.Timestamptz{Time: time.Date(2018, 10, 1, 14, 0, 0, 999_999, time.FixedZone("", 7200)), Valid: true}
	for payload, expected := range map[string]string{
		`{"a": [9007199254740993, "b \" c"]}`: `{"a":[9007199254740993,"b \" c"]}`,
		`"{\"a\": 1}"`:                        `{"a":1}`,
		`"text"`:                              `"text"`,
		`not JSON`:                            `"not JSON"`,
		``:                                    `""`,
	} {
		actual := row{id: 7, createdAt: createdAt, payload: []byte(payload)}.appendBody(nil)
		require.Equal(t, `{"offset":{"id":7,"timestamp":"2018-10-01T12:00:00.000Z"},"value":`+expected+`}`, string(actual))
	}
	require.JSONEq(t, `{"offset":{"id":7,"timestamp":null},"value":null}`, string(row{id: 7}.appendBody(nil)))
}

// These tokens are valid JSON that an encoder would normalize or reject.
var (
	unusualStrings = []string{
		`""`, `"a"`, `"\u0061"`, `" a  b "`, `"\\"`, `"\\\" "`, `"\/\b\f\n\r\t"`, `"\u0000"`, `"\u00E9\u00e9é"`, `"<&>"`, `"{ [ , : ] }"`,
		`"\ud83d\ude00😀"`, `"\ud800"`, `"\udc00\ud800 "`, "\"\u2028\u2029\ufeff\x7f\"", "\"\xff\xc3 \"",
	}
	unusualLiterals = []string{
		"null", "true", "false", "0", "-0", "-0.0", "1.10", "1E+2", "1e-07", "1e999", "9007199254740993",
		"-123456789012345678901234567890.000000000000000000001",
	}
)

// generateTokens returns the tokens of a random JSON array or object. Member names often repeat.
func generateTokens(random *rand.Rand, maxDepth int) []string {
	choose := func(values []string) string { return values[random.IntN(len(values))] }
	brackets := choose([]string{"[]", "{}"})
	tokens := []string{brackets[:1]}
	for i := range random.IntN(6) {
		if i > 0 {
			tokens = append(tokens, ",")
		}
		if brackets == "{}" {
			tokens = append(tokens, choose(unusualStrings), ":")
		}
		if maxDepth > 1 && random.IntN(3) == 0 {
			tokens = append(tokens, generateTokens(random, maxDepth-1)...)
		} else {
			tokens = append(tokens, choose(slices.Concat(unusualStrings, unusualLiterals)))
		}
	}
	return append(tokens, brackets[1:])
}

func TestRow_AppendBodyRemovesOnlyWhitespace(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 1))
	generateWhitespace := func() string { return " \t\r\n"[random.IntN(5):] }
	for range 2000 {
		tokens := generateTokens(random, 4)
		payload := []byte(generateWhitespace())
		for _, token := range tokens {
			payload = append(payload, token+generateWhitespace()...)
		}
		expected := `{"offset":{"id":7,"timestamp":null},"value":` + strings.Join(tokens, "") + `}`
		require.Equal(t, expected, string(row{id: 7, payload: payload}.appendBody(nil)), "payload %q", payload)
	}
}

func TestRow_AppendBodyKeepsDeeplyNestedValue(t *testing.T) {
	t.Parallel()
	payload := strings.Repeat("[", 10_001) + strings.Repeat("]", 10_001)
	require.Contains(t, string(row{payload: []byte(payload)}.appendBody(nil)), payload)
}

func TestRow_HasKey(t *testing.T) {
	t.Parallel()
	for payload, expected := range map[string]bool{
		`[1, {"a.b": null}]`:     true,
		`{"logs": [{"a.b": 1}]}`: true,
		`"[{\"a.b\": 1}]"`:       true,
		`[{"a": {"b": 1}}]`:      false,
		`{"a.b": 1}`:             false,
		`{"logs": {"a.b": 1}}`:   false,
		`3`:                      false,
	} {
		require.Equal(t, expected, row{payload: []byte(payload)}.hasKey("a.b"), payload)
	}
}
