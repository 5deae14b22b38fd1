package mediawiki

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/wikiflow/wikiflow/internal/wiki"
)

// maxPageURLBytes is several times the length of the longest title after percent-encoding.
const maxPageURLBytes = 4096

// PageURL is the URL of a page as a user has entered it. Which part of its path is the title depends on the wiki's
// configuration.
type PageURL struct {
	// url has only the scheme, the host and the decoded path.
	url      *url.URL
	query    string
	hasQuery bool
}

// ParsePageURL parses rawURL without contacting the wiki. It accepts a missing scheme, angle brackets and an unescaped title.
func ParsePageURL(rawURL string) (PageURL, error) {
	if len(rawURL) > maxPageURLBytes {
		return PageURL{}, fmt.Errorf("the page URL is too long: it exceeds %d bytes", maxPageURLBytes)
	}
	rawURL, _, _ = strings.Cut(strings.Trim(strings.TrimSpace(rawURL), "<>"), "#")
	rawURL, query, hasQuery := strings.Cut(rawURL, "?")
	// A title can contain raw spaces and percent signs, which url.Parse rejects, so only the origin is passed to it.
	origin := originPattern.FindString(rawURL)
	parsed, err := wiki.ParseURL(origin)
	if err != nil {
		return PageURL{}, err
	}
	if isBareWord := origin == rawURL && !hasQuery && !strings.ContainsAny(origin, ".:/"); isBareWord {
		return PageURL{}, errors.New("specify the page's full URL, such as https://en.wikipedia.org/wiki/Finch")
	}
	if parsed.User != nil {
		return PageURL{}, errors.New("the URL contains credentials; put them under wikis: in the configuration file, " +
			"as basicAuth for HTTP Basic authentication, or as username and password for a bot password")
	}
	parsed.Path = cmp.Or(unescape(rawURL[len(origin):]), "/")
	if host := parsed.Hostname(); wiki.IsWikimedia(host) {
		parsed.Scheme = "https"
		parsed.Host = wiki.NormalizeWikimediaHost(host)
	}
	return PageURL{url: parsed, query: query, hasQuery: hasQuery}, nil
}

// Host returns the URL's host, including the port if it has one.
func (u PageURL) Host() string { return u.url.Host }

var originPattern = regexp.MustCompile(`^(?:(?:\w+:)?//)?[^/]*`)

var percentEscapePattern = regexp.MustCompile(`%[[:xdigit:]]{2}`)

// unescape decodes percent escapes as MediaWiki does: a percent sign that starts no valid escape is kept.
func unescape(s string) string {
	return percentEscapePattern.ReplaceAllStringFunc(s, func(escape string) string {
		decoded, _ := url.PathUnescape(escape) // The pattern matches only valid escapes.
		return decoded
	})
}

// String returns the URL with its path escaped.
func (u PageURL) String() string {
	full := *u.url
	full.RawQuery = strings.ReplaceAll(u.query, " ", "+")
	return full.String()
}

// getParam returns the undecoded value of the query parameter name. As in PHP, the last occurrence takes precedence.
func (u PageURL) getParam(name string) string {
	for _, pair := range slices.Backward(strings.Split(u.query, "&")) {
		if value, ok := strings.CutPrefix(pair, name+"="); ok {
			return value
		}
	}
	return ""
}

// getIDParam returns the query parameter name as an ID, or zero if it is not one, as in diff=prev.
func (u PageURL) getIDParam(name string) int64 {
	id, _ := strconv.ParseInt(u.getParam(name), 10, 64)
	return max(id, 0)
}

// PageRef identifies a page by exactly one of its ID, the ID of one of its revisions, or its title.
type PageRef struct {
	PageID     int64
	RevisionID int64
	// Titles holds the possible interpretations of the title, the most likely first.
	Titles []string
}

// These patterns match the special pages that refer to an ordinary page.
var (
	revisionLinkPattern = regexp.MustCompile(
		`^Special:(?i:Diff|MobileDiff|PermanentLink|Permalink|Redirect/revision)/(?:\d+/)??(\d+)(?:/(?:prev|next|cur))?$`)
	pageLinkPattern  = regexp.MustCompile(`^Special:(?i:Redirect/page)/(\d+)$`)
	titleLinkPattern = regexp.MustCompile(`^Special:(?i:History|PageHistory|EditPage|PageInfo)/`)
)

// ParsePageRef returns the page that the URL refers to on a wiki that serves its pages under pathPrefixes.
// It returns false if the URL's path has none of those prefixes.
func (u PageURL) ParsePageRef(pathPrefixes ...string) (PageRef, bool) {
	i := slices.IndexFunc(pathPrefixes, func(prefix string) bool { return strings.HasPrefix(u.url.Path+"/", prefix) })
	if i < 0 {
		return PageRef{}, false
	}

	// The parameters have the same precedence as in MediaWiki.
	if revisionID := cmp.Or(u.getIDParam("diff"), u.getIDParam("oldid")); revisionID > 0 {
		return PageRef{RevisionID: revisionID}, true
	}
	if pageID := u.getIDParam("curid"); pageID > 0 {
		return PageRef{PageID: pageID}, true
	}

	titles := u.listPossibleTitles(u.url.Path[min(len(pathPrefixes[i]), len(u.url.Path)):])
	if match := revisionLinkPattern.FindStringSubmatch(titles[0]); match != nil {
		revisionID, _ := strconv.ParseInt(match[1], 10, 64)
		return PageRef{RevisionID: revisionID}, true
	}
	if match := pageLinkPattern.FindStringSubmatch(titles[0]); match != nil {
		pageID, _ := strconv.ParseInt(match[1], 10, 64)
		return PageRef{PageID: pageID}, true
	}
	titles[0] = titleLinkPattern.ReplaceAllString(titles[0], "")
	isBlank := func(title string) bool { return strings.TrimSpace(title) == "" }
	return PageRef{Titles: slices.DeleteFunc(slices.Compact(titles), isBlank)}, true
}

// listPossibleTitles returns at least one title, the most likely first. pathTitle is the part of the path after the wiki's prefix.
func (u PageURL) listPossibleTitles(pathTitle string) []string {
	if raw := u.getParam("title"); raw != "" && pathTitle == "" {
		// In a query, a plus sign encodes a space, but a user who types title=C++ means it literally.
		titles := []string{unescape(strings.ReplaceAll(raw, "+", " ")), unescape(raw)}
		if strings.HasSuffix(raw, "+") || strings.Contains(raw, "++") {
			slices.Reverse(titles)
		}
		return titles
	}
	if u.hasQuery && pathTitle != "" && !strings.Contains(u.query, "=") {
		// A question mark that no parameter follows is probably part of the title.
		return []string{pathTitle + "?" + unescape(u.query), pathTitle}
	}
	return []string{pathTitle}
}

// MatchesPage reports whether the URL refers to the page with the given key and title.
// It makes no request, so it recognizes only the common URL layouts.
func (u PageURL) MatchesPage(key wiki.PageKey, title string) bool {
	pageRef := u.guessPageRef(key.Wiki)
	matchesTitle := len(pageRef.Titles) > 0 && wiki.IsSameTitle(pageRef.Titles[0], title)
	return key.Wiki.Host() == u.url.Host && (pageRef.PageID == key.PageID || matchesTitle)
}

// ListCandidatePages returns, for each wiki ID that the URL could belong to, the page that it would refer to. It makes no request.
func (u PageURL) ListCandidatePages() map[wiki.ID]PageRef {
	const maxBasePathDepth = 3
	pageRefs := map[wiki.ID]PageRef{}
	segments := strings.SplitN(u.url.EscapedPath(), "/", maxBasePathDepth+2)
	for depth := range len(segments) - 1 {
		base := strings.Join(append([]string{u.url.Host}, segments[1:depth+1]...), "/")
		for _, id := range []wiki.ID{wiki.ID(base), wiki.ID(base + "/wiki")} {
			if pageRef := u.guessPageRef(id); pageRef.PageID != 0 || len(pageRef.Titles) > 0 {
				pageRefs[id] = pageRef
			}
		}
	}
	return pageRefs
}

// guessPageRef returns the page that the URL refers to if the wiki id has one of the common URL layouts, or else the zero value.
func (u PageURL) guessPageRef(id wiki.ID) PageRef {
	basePath := unescape(strings.TrimPrefix(string(id), u.url.Host))
	pathPrefixes := []string{basePath + "/index.php/", basePath + "/"}
	if root, ok := strings.CutSuffix(basePath, "/wiki"); ok {
		pathPrefixes = append(pathPrefixes, root+"/w/index.php/", root+"/index.php/")
	}
	pageRef, _ := u.ParsePageRef(pathPrefixes...)
	return pageRef
}
