package db

import (
	"strconv"
	"strings"
)

// JoinIntegers formats values for an IN clause. The list starts with NULL, because PostgreSQL rejects an empty one.
func JoinIntegers(values []int64) string {
	list := []byte("NULL")
	for _, value := range values {
		list = strconv.AppendInt(append(list, ','), value, 10)
	}
	return string(list)
}

// BindTexts returns the placeholders of texts for an IN clause, and args with texts appended.
func BindTexts(texts []string, args ...any) (placeholders string, allArgs []any) {
	list := []byte("NULL")
	for _, text := range texts {
		args = append(args, SanitizeText(text))
		list = strconv.AppendInt(append(list, ",$"...), int64(len(args)), 10)
	}
	return string(list), args
}

// WikiOnHost is the condition that a row's wiki is on a host. Its arguments come from BuildHostArgs.
const WikiOnHost = `(wiki = $1 OR wiki LIKE $2 ESCAPE '\')`

// BuildHostArgs returns the arguments $1 and $2 of WikiOnHost.
func BuildHostArgs(host string) []any { return []any{host, EscapeLike(host) + "/%"} }

var likeEscaper = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`)

// EscapeLike makes text match literally in a LIKE pattern whose escape character is the backslash.
func EscapeLike(text string) string { return likeEscaper.Replace(text) }
