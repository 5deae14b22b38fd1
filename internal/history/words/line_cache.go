package words

import "bytes"

// maxGenerationBytes is the size at which a LineCache starts a new generation. It keeps two generations.
const maxGenerationBytes = 4 << 20

// LineCache converts the revisions of a page line by line. An edit changes few lines, so it caches the result for each
// line.
type LineCache[T any] struct {
	convert       func(line []byte) []T
	recent, older map[string][]T
	recentBytes   int
}

// NewLineCache returns a LineCache for convert, whose result for a line must not depend on other lines.
func NewLineCache[T any](convert func(line []byte) []T) *LineCache[T] {
	return &LineCache[T]{convert: convert, recent: map[string][]T{}}
}

// NewSplitter returns a LineCache that produces the same tokens as Split.
func NewSplitter() *LineCache[Word] {
	return NewLineCache(func(line []byte) []Word {
		words := make([]Word, 0, len(line)/4+1)
		for _, word := range All(line) {
			words = append(words, word)
		}
		return words
	})
}

// Append appends the converted lines of text to output.
func (l *LineCache[T]) Append(output []T, text []byte) []T {
	if l.recentBytes > maxGenerationBytes {
		l.older = l.recent
		l.recent = map[string][]T{}
		l.recentBytes = 0
	}
	for line := range bytes.Lines(text) {
		converted, isCached := l.recent[string(line)]
		if !isCached {
			if converted, isCached = l.older[string(line)]; !isCached {
				converted = l.convert(line)
			}
			const entryOverheadBytes = 64 // The approximate size of a map entry without its key.
			l.recent[string(line)] = converted
			l.recentBytes += len(line) + entryOverheadBytes
		}
		output = append(output, converted...)
	}
	return output
}
