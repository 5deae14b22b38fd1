// Package blame determines which revision introduced each token (word or symbol) of a page.
//
// The tokens of a revision are matched, in this order, with the previous text (including moved text), with text that an
// earlier edit deleted, and with long passages that the revision copies. The remaining tokens originate in the revision
// itself. A revision that repeats an earlier text has the origins of that text.
//
// Start with [Tracer.Add].
package blame

import (
	"github.com/wikiflow/wikiflow/internal/history/words"
)

// Origin is the index of a revision in its page's history.
type Origin = int32

// noOrigin is an Origin that refers to no revision.
const noOrigin Origin = -1

// Tracer computes the origins of a page's tokens, one revision at a time.
type Tracer struct {
	OriginLog OriginLog
	deleted   *deletedWordIndex

	// lastRevision is the last revision that has a text, and lastText contains its tokens.
	lastRevision Origin
	lastText     []words.Word
	// cache holds the origins of recent revisions, so that the next edit and most reverts need not replay OriginLog.
	cache [32]struct {
		revision Origin
		origins  []Origin
	}
}

// NewTracer returns a tracer for an empty history.
func NewTracer() *Tracer { return &Tracer{deleted: &deletedWordIndex{}, lastRevision: noOrigin} }

// Restore decodes a tracer from the result of AppendState, and rebuilds its index, which is slow. Call Resume before
// using it.
func Restore(state []byte) *Tracer {
	t := &Tracer{deleted: decodeDeletedWordIndex(state)}
	t.deleted.updateIndex()
	return t
}

// Resume sets the tracer's origin log. text contains the tokens of the last revision in originLog that has a text.
func (t *Tracer) Resume(originLog OriginLog, text []words.Word) {
	t.OriginLog = originLog
	t.lastText = text
	t.lastRevision = Origin(len(originLog) - 1)
	for t.lastRevision != noOrigin && originLog[t.lastRevision].TextMissing {
		t.lastRevision--
	}
}

// AppendState appends the state that Restore needs to buffer. The state contains hashes of tokens, but no text.
func (t *Tracer) AppendState(buffer []byte) []byte { return t.deleted.appendBinary(buffer) }

// WordCounts are the numbers of words that an edit has added and removed.
type WordCounts struct{ WordsAdded, WordsRemoved int }

// Skip appends a revision whose text is hidden or missing.
func (t *Tracer) Skip() { t.OriginLog = append(t.OriginLog, Entry{TextMissing: true}) }

// Add appends a revision with the tokens in text, and retains that slice. duplicateIndex is the index of an earlier
// revision with the same text, or negative if there is none.
func (t *Tracer) Add(text []words.Word, duplicateIndex int) (counts WordCounts) {
	previousOrigins := t.getOrigins(t.lastRevision)
	kept := words.Align(t.lastText, text)
	e := edit{
		text:         text,
		origins:      make([]Origin, len(text)),
		unattributed: words.FindGaps(kept, words.Run.InNew, words.Span{End: len(text)}),
		revision:     Origin(len(t.OriginLog)),
	}
	for _, run := range kept {
		copy(e.origins[run.New:], previousOrigins[run.Old:][:run.Len])
	}
	for _, part := range e.unattributed {
		counts.WordsAdded += words.CountWords(text[part.Start:part.End])
		for i := part.Start; i < part.End; i++ {
			e.origins[i] = e.revision
		}
	}
	// A revert does not need the resulting origins, but it must mark the tokens that it reinserts as restored.
	e.restoreDeleted(t.deleted)
	if duplicateIndex >= 0 {
		e.origins = t.getOrigins(Origin(duplicateIndex))
		t.OriginLog = append(t.OriginLog, t.OriginLog.encodeEntry(Origin(duplicateIndex), []words.Run{{Len: len(text)}}, e.origins))
	} else {
		e.attributeCopies(t.lastText, previousOrigins)
		t.OriginLog = append(t.OriginLog, t.OriginLog.encodeEntry(t.lastRevision, kept, e.origins))
	}

	removed := words.FindGaps(kept, words.Run.InOld, words.Span{End: len(t.lastText)})
	for _, part := range removed {
		counts.WordsRemoved += words.CountWords(t.lastText[part.Start:part.End])
	}
	t.deleted.addDeletions(t.lastText, previousOrigins, removed)
	t.lastRevision = e.revision
	t.lastText = text
	slot := &t.cache[int(e.revision)%len(t.cache)]
	slot.revision, slot.origins = e.revision, e.origins
	return counts
}

func (t *Tracer) getOrigins(revision Origin) []Origin {
	if revision == noOrigin {
		return nil
	}
	if slot := t.cache[int(revision)%len(t.cache)]; slot.revision == revision && slot.origins != nil {
		return slot.origins
	}
	return t.OriginLog.GetOrigins(int(revision))
}
