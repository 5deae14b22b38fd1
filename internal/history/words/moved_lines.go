package words

import (
	"encoding/binary"
	"iter"
	"slices"
)

var lineBreak = hashToken([]byte("\n"), symbol)

// addMovedLines adds runs for unchanged lines that have moved but weigh too little to be tiles, as when a list is
// sorted.
func (a *aligner) addMovedLines() {
	removed := FindGaps(a.runs, Run.InOld, Span{0, len(a.oldText)})
	added := FindGaps(a.runs, Run.InNew, Span{0, len(a.newText)})
	if len(removed) == 0 || len(added) == 0 {
		return
	}
	oldStartsByKey := map[string][]int{}
	for line, key := range findShortLines(a.oldText, removed) {
		oldStartsByKey[key] = append(oldStartsByKey[key], line.Start)
	}
	for line, key := range findShortLines(a.newText, added) {
		if len(oldStartsByKey[key]) == 0 {
			continue
		}
		oldStart := oldStartsByKey[key][0]
		oldStartsByKey[key] = oldStartsByKey[key][1:]
		for i := range line.Len() {
			if containsPosition(removed, oldStart+i) && containsPosition(added, line.Start+i) {
				a.addRun(Run{oldStart + i, line.Start + i, 1})
			}
		}
	}
}

// containsPosition reports whether position is in one of spans, which must be sorted.
func containsPosition(spans []Span, position int) bool {
	i := FindFirstEndingAfter(spans, position)
	return i < len(spans) && spans[i].Start <= position
}

// FindFirstEndingAfter returns the index of the first of spans, which must be sorted, that ends after position.
func FindFirstEndingAfter(spans []Span, position int) int {
	i, _ := slices.BinarySearchFunc(spans, position, func(span Span, position int) int { return span.End - 1 - position })
	return i
}

// maxShortLineTokens is the maximum length of a line that addMovedLines considers.
const maxShortLineTokens = 32

// findShortLines yields the short lines of text that have a word in one of parts. Equal lines have equal keys.
func findShortLines(text []Word, parts []Span) iter.Seq2[Span, string] {
	return func(yield func(Span, string) bool) {
		var line Span
		for _, part := range parts {
			for position := max(part.Start, line.End); position < part.End; position = max(position+1, line.End) {
				if text[position].IsSymbol() {
					continue
				}
				line = Span{position, position}
				for line.Start > 0 && text[line.Start-1] != lineBreak {
					line.Start--
				}
				for line.End < len(text) && text[line.End] != lineBreak {
					line.End++
				}
				if line.Len() > maxShortLineTokens {
					continue
				}
				var key []byte
				for _, word := range text[line.Start:line.End] {
					key = binary.LittleEndian.AppendUint32(key, uint32(word))
				}
				if !yield(line, string(key)) {
					return
				}
			}
		}
	}
}
