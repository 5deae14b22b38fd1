package main

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/mattn/go-runewidth"

	"github.com/wikiflow/wikiflow/internal/history"
)

// maxEditorWidth keeps one long name, such as an IPv6 address, from widening every row of a table.
const maxEditorWidth = 24

// attributionHeader names the columns that formatAttributionCells returns.
const attributionHeader = "DATE\tREVISION\tEDITOR"

func formatAttributionCells(attribution history.Attribution) []string {
	revision := strconv.FormatInt(attribution.Revision, 10)
	if attribution.Uncertain {
		revision += "?"
	}
	editor := runewidth.Truncate(formatEditor(attribution.Editor), maxEditorWidth, "…")
	return []string{attribution.Time.Format(time.DateOnly), revision, editor}
}

func formatEditor(editor string) string { return cmp.Or(editor, "(hidden)") }

func formatLocalTime(t time.Time) string { return t.In(time.Local).Format("2006-01-02 15:04") }

// formatOutcome turns the name of a task outcome, such as not_cached, into words.
func formatOutcome(outcome string) string { return strings.ReplaceAll(outcome, "_", " ") }

// appendDetail appends detail to text in parentheses, unless detail is empty.
func appendDetail(text, detail string) string {
	if detail == "" {
		return text
	}
	return text + " (" + detail + ")"
}
