package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/config"
)

// buildNestedAliases returns a mapping in which each of levelCount values has ten aliases of the previous one.
func buildNestedAliases(levelCount int) string {
	fields := []string{"k0: &a0 x"}
	for level := 1; level <= levelCount; level++ {
		var aliases []string
		for i := range 10 {
			aliases = append(aliases, fmt.Sprintf("f%d: *a%d", i, level-1))
		}
		fields = append(fields, fmt.Sprintf("k%d: &a%[1]d {%s}", level, strings.Join(aliases, ", ")))
	}
	return "{" + strings.Join(fields, ", ") + "}"
}

func formatRule(match string) string {
	return "rules:\n- {name: a, topic: b, taskType: count, match: " + match + "}"
}

func TestParse_RejectsUnboundedAliases(t *testing.T) {
	t.Parallel()
	longAliases := "{a: &long " + strings.Repeat("x", 100_000) + ", b: [" + strings.Repeat("*long, ", 20) + "]}"
	deepField := "{" + strings.Repeat("a.", 32) + "a: x}"
	for text, expected := range map[string]string{
		formatRule("&m {x: *m}"):           "line 2: the alias *m is inside the value of its own anchor",
		formatRule("&m {<<: *m}"):          "the alias *m is inside",
		"wikis: &w [*w]":                   "the alias *w is inside",
		formatRule(buildNestedAliases(20)): "line 2: the alias *a5 expands the configuration beyond the limit of 1 MiB",
		formatRule(longAliases):            "the alias *long expands",
		formatRule(deepField):              "more than 32 levels",
	} {
		_, err := config.Parse(text)
		require.ErrorContains(t, err, expected)
	}
}

func TestLoad_RejectsUnboundedAliasesInAnOverride(t *testing.T) {
	for _, match := range []string{"&m {x: *m}", buildNestedAliases(20)} {
		t.Setenv("TIMBURR_RULES_0_MATCH", match)
		_, err := loadConfig(t, formatRule("{a: b}"))
		require.ErrorContains(t, err, "TIMBURR_RULES_0_MATCH")
	}
}

func TestParse_ExpandsAliasesAndMergeKeysInMatch(t *testing.T) {
	t.Parallel()
	settings, err := config.Parse(`rules:
- {name: a, topic: t, taskType: count, match: &shared {user: &user Ada, meta: {domain: en}}}
- {name: b, topic: t, taskType: count, match: {<<: *shared, user: [*user, Bob]}}`)
	require.NoError(t, err)
	require.ElementsMatch(t, config.Match{
		{Path: []string{"meta", "domain"}, Patterns: []config.Pattern{{Text: "en"}}},
		{Path: []string{"user"}, Patterns: []config.Pattern{{Text: "Ada"}, {Text: "Bob"}}},
	}, settings.Rules[1].Match)
}

func TestParse_NamesANonASCIISpaceInAnyPosition(t *testing.T) {
	t.Parallel()
	const valid = "contact: ops@example.org\nrules:\n  - name: a\n    topic: b\n    taskType: count\n    match: {user: [c, d], title: e}\n"
	for character, name := range map[string]string{"\u00a0": "U+00A0 NO-BREAK SPACE", "\u3000": "U+3000 IDEOGRAPHIC SPACE"} {
		for offset, original := range valid {
			if original == ' ' || original == '\n' && valid[offset-1] != '}' && valid[offset-1] != ':' {
				_, err := config.Parse(valid[:offset] + character + strings.TrimPrefix(valid[offset:], " "))
				require.ErrorContains(t, err, name, "offset %d", offset)
			}
		}
	}
	_, err := config.Parse("# note\ncontact:\u00a0 a\nserver:\n  listen: b")
	require.ErrorContains(t, err, "line 2: found U+00A0")
}

func TestParse_AcceptsNonASCIISpacesInText(t *testing.T) {
	t.Parallel()
	settings, err := config.Parse("# note:\u00a0\ncontact: Ada\u00a0L\n" + formatRule("{title: '\u00a0x'}"))
	require.NoError(t, err)
	require.Equal(t, "Ada\u00a0L", settings.Contact)

	_, err = config.Parse("# note:\u00a0\ncontact: [")
	require.Error(t, err)
	require.NotContains(t, err.Error(), "U+00A0")
}

func TestParse_ValidatesBasicAuth(t *testing.T) {
	t.Parallel()
	for entry, expected := range map[string]string{
		"url: 'https://a:hunter2@a.org'":                                       "use basicAuth",
		"url: a.org, basicAuth: {password: hunter2}":                           "wikis[0].basicAuth.username is required",
		"url: a.org, basicAuth: {username: a}":                                 "wikis[0].basicAuth.password or passwordEnv is required",
		"url: a.org, basicAuth: {username: 'a:hunter2'}":                       "must not contain a colon",
		"url: a.org, token: t, basicAuth: {username: a, password: 'hunter2'} ": "both use the Authorization header",
	} {
		_, err := config.Parse("wikis: [{" + entry + "}]")
		require.ErrorContains(t, err, expected)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestParse_NormalizesWikimediaHosts(t *testing.T) {
	t.Parallel()
	settings, err := config.Parse("wikis: [{url: wikidata.org, token: t}]")
	require.NoError(t, err)
	require.Equal(t, "https://www.wikidata.org", settings.Wikis[0].URL)
}

func TestParse_NamesTheCauseOfPastedSyntax(t *testing.T) {
	t.Parallel()
	for text, expected := range map[string]string{
		"```yaml\ncontact: a\n```\n":              "line 1: found a Markdown code fence",
		`wikis: [{url: a.org, concurrency: "4"}]`: "wikis[0].concurrency must be a number, without quotes",
	} {
		_, err := config.Parse(text)
		require.ErrorContains(t, err, expected)
	}
}

func TestParse_ComposesAccentsInPatterns(t *testing.T) {
	t.Parallel()
	settings, err := config.Parse(formatRule("{title: [Cafe\u0301, /^Cafe\u0301$/]}"))
	require.NoError(t, err)
	for _, pattern := range settings.Rules[0].Match[0].Patterns {
		require.True(t, pattern.Matches("Caf\u00e9"), pattern.Text)
	}
}
