package blame

import (
	"slices"

	"github.com/wikiflow/wikiflow/internal/history/words"
)

// These are the minimum weights, as returned by words.SumWeights, at which a run of added tokens keeps an earlier
// origin.
const (
	// minWeightOfWholeInsertion applies to deleted tokens that make up an entire insertion.
	minWeightOfWholeInsertion = 12
	// minWeightOfHalfInsertion applies to deleted tokens that make up at least half of an insertion.
	minWeightOfHalfInsertion = 24
	// minWeightOfAnyRun applies to all other deleted tokens. It exceeds the weight of the boilerplate that two
	// citations share.
	minWeightOfAnyRun = 80
	// minCopyWeight, about 50 words, applies to a copy of a passage that is still on the page. It preserves the authors
	// of a section that is moved in two edits, or of a page that is duplicated by mistake.
	minCopyWeight = 250
)

// maxRestorePasses limits the searches of the deleted words for one edit. Each pass shrinks the insertions, which can
// lower the minimum weight in the next.
const maxRestorePasses = 4

// edit is a revision whose words are being traced.
type edit struct {
	text    []words.Word
	origins []Origin
	// unattributed are the spans of text for which no earlier origin has been found. Their origin is revision.
	unattributed []words.Span
	revision     Origin
}

// updateUnattributed removes the tokens that have received an earlier origin from e.unattributed.
func (e *edit) updateUnattributed() {
	var unattributed []words.Span
	for _, part := range e.unattributed {
		unattributed = appendMatchingSpans(unattributed, e.origins, part, func(o Origin) bool { return o == e.revision })
	}
	e.unattributed = unattributed
}

// appendMatchingSpans appends to parts the maximal subspans of span in which matches is true for every origin.
func appendMatchingSpans(parts []words.Span, origins []Origin, span words.Span, matches func(Origin) bool) []words.Span {
	for start := span.Start; start < span.End; {
		end := start
		for end < span.End && matches(origins[end]) {
			end++
		}
		if end > start {
			parts = append(parts, words.Span{Start: start, End: end})
		}
		start = end + 1
	}
	return parts
}

// measureInsertions returns the total length of the unattributed spans that overlap span.
func (e *edit) measureInsertions(span words.Span) (length int) {
	for i := words.FindFirstEndingAfter(e.unattributed, span.Start); i < len(e.unattributed) && e.unattributed[i].Start < span.End; i++ {
		length += e.unattributed[i].Len()
	}
	return length
}

// restoreDeleted gives the tokens that the edit reinserts their original origins, and marks them as restored in deleted.
func (e *edit) restoreDeleted(deleted *deletedWordIndex) {
	for range maxRestorePasses {
		if len(e.unattributed) == 0 {
			return
		}
		previousCount := deleted.restoredCount
		deleted.updateIndex()
		for run := range deleted.index.FindMatches(deleted.words, e.text, e.unattributed, deleted.hasRestorableToken) {
			e.restoreRun(deleted, run)
		}
		e.updateUnattributed()
		if deleted.restoredCount == previousCount {
			return
		}
	}
}

// restoreRun restores the origins of run, a match between deleted and the edit's text, if its weight is sufficient.
func (e *edit) restoreRun(deleted *deletedWordIndex, run words.Run) {
	deletedOrigins := deleted.origins[run.Old:][:run.Len]
	origins := e.origins[run.New:][:run.Len]
	isRestorable := func(i int) bool { return origins[i] == e.revision && deletedOrigins[i] != noOrigin }
	restorableCount := 0
	for i := range run.Len {
		if isRestorable(i) {
			restorableCount++
		}
	}
	minWeight := minWeightOfAnyRun
	insertedCount := e.measureInsertions(run.InNew())
	if restorableCount == insertedCount && restorableCount >= words.MaxPhraseLength {
		minWeight = minWeightOfWholeInsertion
	} else if 2*restorableCount >= insertedCount {
		minWeight = minWeightOfHalfInsertion
	}
	if words.SumWeights(e.text[run.New:][:run.Len]) < minWeight {
		return
	}
	for i := range run.Len {
		if isRestorable(i) {
			origins[i] = deletedOrigins[i]
			deletedOrigins[i] = noOrigin
		}
	}
	deleted.restoredCount += restorableCount
}

// attributeCopies gives each long passage that the edit copies from oldText its origins in oldOrigins.
func (e *edit) attributeCopies(oldText []words.Word, oldOrigins []Origin) {
	longSpans := slices.DeleteFunc(e.unattributed, func(part words.Span) bool {
		return words.SumWeights(e.text[part.Start:part.End]) < minCopyWeight
	})
	if len(longSpans) == 0 {
		return
	}
	index := words.NewIndex(words.MaxPhraseLength, len(oldText))
	index.Add(oldText, words.Span{End: len(oldText)})
	for run := range index.FindMatches(oldText, e.text, longSpans, nil) {
		for _, part := range appendMatchingSpans(nil, e.origins, run.InNew(), func(o Origin) bool { return o == e.revision }) {
			if words.SumWeights(e.text[part.Start:part.End]) >= minCopyWeight {
				copy(e.origins[part.Start:part.End], oldOrigins[run.Old+part.Start-run.New:])
			}
		}
	}
}
