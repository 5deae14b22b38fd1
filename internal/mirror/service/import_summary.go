package service

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/wikiflow/wikiflow/internal/mediawiki/dump"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// ImportSummary accumulates the results of one import, in which a page may occur in several files.
// It is safe for concurrent use.
type ImportSummary struct {
	mu               sync.Mutex
	pages            map[wiki.PageKey]mirror.ImportResult
	invalidPartCount int
	missingTitles    []MissingTitle
}

// MissingTitle is a title of mirror.ImportOptions.Titles for which the import has reported no result.
type MissingTitle struct {
	Title string
	// Suggestion is a title in the input that differs from Title only in case. It is empty if there is none.
	Suggestion string
}

// NewImportSummary returns an empty summary. requestedTitles are the import's mirror.ImportOptions.Titles.
func NewImportSummary(requestedTitles []string) *ImportSummary {
	s := &ImportSummary{pages: map[wiki.PageKey]mirror.ImportResult{}}
	for _, title := range requestedTitles {
		s.missingTitles = append(s.missingTitles, MissingTitle{Title: title})
	}
	return s
}

// RecordResult merges result with the earlier results of the same page. A failed result adds no page.
func (s *ImportSummary) RecordResult(result mirror.ImportResult) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.missingTitles = slices.DeleteFunc(s.missingTitles, func(m MissingTitle) bool { return wiki.IsSameTitle(m.Title, result.Title) })
	if _, isInvalidPart := errors.AsType[*dump.SkipError](result.Err); isInvalidPart {
		s.invalidPartCount++
	}
	if result.Err != nil {
		return
	}
	earlier, hasEarlier := s.pages[result.PageKey]
	if hasEarlier && earlier.Added == earlier.Commits {
		// This import created the whole history that was rewritten, so the user has never seen it.
		result.Rewrites = nil
	}
	result.Added += earlier.Added
	result.Rewrites = append(earlier.Rewrites, result.Rewrites...)
	result.PossiblyHiddenCount += earlier.PossiblyHiddenCount
	s.pages[result.PageKey] = result
}

// RecordExcludedTitle keeps title as a suggestion if it resembles a missing title. It is a mirror.ImportOptions.OnPageSkipped.
func (s *ImportSummary) RecordExcludedTitle(title string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, missing := range s.missingTitles {
		if strings.EqualFold(normalizeSpaces(missing.Title), title) {
			s.missingTitles[i].Suggestion = title
		}
	}
}

// ListPages returns the merged result of each stored page, sorted by wiki and page ID.
func (s *ImportSummary) ListPages() []mirror.ImportResult {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.pages), func(a, b mirror.ImportResult) int {
		return cmp.Or(cmp.Compare(a.Wiki, b.Wiki), cmp.Compare(a.PageID, b.PageID))
	})
}

// CountPages returns the number of stored pages.
func (s *ImportSummary) CountPages() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.pages)
}

// CountInvalidParts returns the number of invalid parts of the input that the import has skipped.
func (s *ImportSummary) CountInvalidParts() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.invalidPartCount
}

// ListMissingTitles returns the requested titles that have no result, in the order of the request.
func (s *ImportSummary) ListMissingTitles() []MissingTitle {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.missingTitles)
}
