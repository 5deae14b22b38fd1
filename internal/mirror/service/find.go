package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/cases"

	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	maxSuggestions = 3
	// maxSuggestionCandidates limits the rows that are read to choose the suggestions.
	maxSuggestionCandidates = 1000
)

// NotFoundError is returned for a name that matches no mirror.
type NotFoundError struct {
	Name string
	// Suggestions are the titles of existing mirrors that resemble Name, the closest first.
	Suggestions []string
}

func (e *NotFoundError) Error() string {
	name := e.Name
	if parsed, err := url.Parse(name); err == nil && parsed.User != nil {
		name = parsed.Redacted()
	}
	if len(e.Suggestions) == 0 {
		return fmt.Sprintf("there is no mirror named %q; wikiflow mirrors list shows all mirrors", name)
	}
	quoted := make([]string, len(e.Suggestions))
	for i, title := range e.Suggestions {
		quoted[i] = strconv.Quote(title)
	}
	return fmt.Sprintf("there is no mirror named %q; did you mean %s?", name, strings.Join(quoted, " or "))
}

// IsNotFound reports whether err wraps a [NotFoundError].
func IsNotFound(err error) bool {
	_, ok := errors.AsType[*NotFoundError](err)
	return ok
}

// FindMirror returns the mirror whose ID, title or page URL is name. It sends no request to a wiki.
// The error is a [NotFoundError] if no mirror matches.
func (s *Service) FindMirror(ctx context.Context, name string) (catalog.Mirror, error) {
	pageIDs := []int64{wiki.ParsePageKey(name).PageID}
	titles := wiki.ListSpellings(name)
	pageURL, err := mediawiki.ParsePageURL(name)
	isURL := err == nil
	if isURL {
		for _, target := range pageURL.ListCandidatePages() {
			pageIDs = append(pageIDs, target.PageID)
			if len(target.Titles) > 0 {
				titles = append(titles, wiki.ListSpellings(target.Titles[0])...)
			}
		}
	}
	candidates, err := s.catalog.ListMatchingMirrors(ctx, name, pageIDs, titles)
	if err != nil {
		return catalog.Mirror{}, err
	}

	// An ID takes precedence over a title, and a title over a URL.
	predicates := []func(catalog.Mirror) bool{
		func(m catalog.Mirror) bool { return m.Name == name || m.String() == name },
		func(m catalog.Mirror) bool { return wiki.IsSameTitle(name, m.Title) },
		func(m catalog.Mirror) bool { return isURL && pageURL.MatchesPage(m.PageKey, m.Title) },
	}
	for _, isMatch := range predicates {
		matches := slices.DeleteFunc(slices.Clone(candidates), func(m catalog.Mirror) bool { return !isMatch(m) })
		if len(matches) == 1 {
			return matches[0], nil
		}
		if len(matches) > 1 {
			return catalog.Mirror{}, fmt.Errorf("%d mirrors match %q; give an ID, such as %s or %s",
				len(matches), name, matches[0].Name, matches[1].Name)
		}
	}
	return catalog.Mirror{}, &NotFoundError{Name: name, Suggestions: s.suggestTitles(ctx, name)}
}

// suggestTitles returns the titles of mirrors that contain name, ignoring case. The shortest come first,
// so a title that differs only in case precedes all others.
func (s *Service) suggestTitles(ctx context.Context, name string) []string {
	name = normalizeSpaces(name)
	if name == "" {
		return nil
	}
	candidates, err := s.catalog.SearchMirrors(ctx, catalog.SearchQuery{Text: name, IncludeUndiscoverable: true, Limit: maxSuggestionCandidates})
	if err != nil {
		return nil // The caller's error is still correct without suggestions.
	}
	caser := cases.Fold()
	var titles []string
	for _, m := range candidates {
		// SearchMirrors also matches the wiki's host name.
		if strings.Contains(caser.String(m.Title), caser.String(name)) {
			titles = append(titles, m.Title)
		}
	}
	slices.SortFunc(titles, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) })
	titles = slices.Compact(titles)
	return titles[:min(len(titles), maxSuggestions)]
}

// normalizeSpaces converts the underscores in a title that a user has typed to spaces, as MediaWiki does, and trims the result.
func normalizeSpaces(title string) string {
	return strings.TrimSpace(strings.ReplaceAll(title, "_", " "))
}

// FindOrAddMirror is like FindMirror, but if name is the URL of a page that has no mirror, it looks the page up
// on its wiki and adds an empty mirror. This lets an operator block a page before anyone submits it.
func (s *Service) FindOrAddMirror(ctx context.Context, name string) (catalog.Mirror, error) {
	m, findErr := s.FindMirror(ctx, name)
	if !IsNotFound(findErr) {
		return m, findErr
	}
	pageURL, err := mediawiki.ParsePageURL(name)
	if err != nil {
		return catalog.Mirror{}, findErr
	}
	page, err := s.Wikis.Resolve(ctx, pageURL, s.Config.Contact, true)
	if err != nil {
		return catalog.Mirror{}, err
	}
	return catalog.Mirror{SyncTarget: page.SyncTarget}, s.catalog.AddMirror(ctx, page.SyncTarget)
}
