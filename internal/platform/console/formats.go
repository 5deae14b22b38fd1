package console

import (
	"encoding/csv"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"net"
	"regexp"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

const columnPadding = 2

// jsonOptions define the output of --json. Text from a wiki or an event may be invalid UTF-8, which is replaced with U+FFFD.
var jsonOptions = json.JoinOptions(
	json.Deterministic(true),
	json.FormatNilSliceAsNull(true),
	json.FormatNilMapAsNull(true),
	jsontext.AllowInvalidUTF8(true),
	jsontext.EscapeForJS(true),
)

// PrintJSON prints each of values as one line of JSON on standard output. It panics if T cannot be encoded.
func (c *Console) PrintJSON[T any](values ...T) {
	if len(values) == 0 {
		return
	}
	var lines strings.Builder
	encoder := jsontext.NewEncoder(&lines, jsonOptions)
	for _, value := range values {
		if err := json.MarshalEncode(encoder, value); err != nil {
			panic(err)
		}
	}
	c.writeResult(strings.TrimSuffix(lines.String(), "\n"))
}

// PrintTable prints rows in aligned columns on standard output. header has the column names, separated by tabs.
func (c *Console) PrintTable[T any](header string, rows []T, formatRow func(T) []string) {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, columnPadding, ' ', 0)
	fmt.Fprintln(table, header)
	for _, row := range rows {
		cells := formatRow(row)
		for i := range cells {
			cells[i] = sanitizeLine(cells[i])
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // A strings.Builder never fails.
	c.writeResult(strings.TrimSuffix(text.String(), "\n"))
}

// PrintCSV prints rows as CSV on standard output. header has the column names, separated by commas.
// formatRow must pass untrusted text through [EscapeCSVCell].
func (c *Console) PrintCSV[T any](header string, rows []T, formatRow func(T) []string) {
	var text strings.Builder
	writer := csv.NewWriter(&text)
	for _, row := range rows {
		_ = writer.Write(formatRow(row)) // A strings.Builder never fails.
	}
	writer.Flush()
	c.writeResult(strings.TrimSuffix(header+"\n"+text.String(), "\n"))
}

// spreadsheetValuePattern matches text that a spreadsheet would interpret as a formula, a number, a date or a boolean.
var spreadsheetValuePattern = regexp.MustCompile(`^\s*[-+=@＝＋－＠']|^[\d\s.,:/%$()-]*\d(?:[eE][-+]?\d+)?[\s.%)]*$|^(?i:true|false)$`)

// EscapeCSVCell prefixes text with an apostrophe if a spreadsheet would otherwise evaluate or convert it.
func EscapeCSVCell(text string) string {
	text = sanitizeLine(text)
	if spreadsheetValuePattern.MatchString(text) && net.ParseIP(text) == nil {
		return "'" + text
	}
	return text
}

// FormatCount returns count followed by the singular or plural of noun, as in "1,024 commits".
func FormatCount(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(count)) + " " + noun
}
