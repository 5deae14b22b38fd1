// Package purge is the task that purges changed URLs from HTTP caches and from Cloudflare.
//
// Start with [Planner.Plan], which maps a URL to requests, and [NewCaches], which creates the rules that send them.
package purge

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/config"
)

// Request is one request to a cache, or one URL for Cloudflare.
type Request struct {
	URL string
	// Header is shared between requests, and must not be modified.
	Header http.Header
	// Target is the name of the rule that sends the request.
	Target string
	*config.PurgeEntry
}

// Planner computes the requests that purge a URL. It is safe for concurrent use.
type Planner struct {
	// templates has the URL templates of each host, ordered by layer and then as in the configuration.
	templates map[string][]template
}

type template struct {
	text, target string
	entry        *config.PurgeEntry
	// header is shared by all requests of the template, unless hasPlaceholders is set.
	header          http.Header
	hasPlaceholders bool
}

// NewPlanner returns the planner for entries.
func NewPlanner(entries []config.PurgeEntry) Planner {
	p := Planner{map[string][]template{}}
	entries = slices.SortedStableFunc(slices.Values(entries), func(a, b config.PurgeEntry) int { return cmp.Compare(a.Layer, b.Layer) })
	for i, entry := range entries {
		t := template{entry: &entries[i], header: http.Header{}}
		if entry.Method != config.CloudflareMethod {
			for _, values := range entry.Headers.AddTo(t.header) {
				t.hasPlaceholders = t.hasPlaceholders || strings.Contains(values[0], "#")
			}
		}
		for _, t.text = range entry.URIs {
			t.target = entry.GetRuleName(t.text)
			p.templates[entry.Host] = append(p.templates[entry.Host], t)
		}
	}
	return p
}

// Plan returns the requests that purge uri, ordered by layer. changedAt replaces the placeholder #date#.
func (p Planner) Plan(uri string, changedAt time.Time) (requests []Request, _ error) {
	parsed, err := url.Parse(uri)
	if err != nil {
		return nil, fmt.Errorf("%.200q is not a URL: %w", uri, errors.Unwrap(err))
	}
	resource := cmp.Or(parsed.EscapedPath(), "/")
	if parsed.RawQuery != "" {
		resource += "?" + strings.ReplaceAll(parsed.RawQuery, " ", "%20")
	}
	firstSegment, _, _ := strings.Cut(strings.TrimPrefix(parsed.Path, "/"), "/")
	lastParameter := parsed.RawQuery[strings.LastIndexByte(parsed.RawQuery, '&')+1:]
	for _, t := range p.templates[parsed.Host] {
		if t.entry.PathMatch != "" && !t.entry.Path.MatchString(parsed.Path) {
			continue
		}
		header := t.buildHeader(uri, changedAt)
		add := func(resource, variant string) {
			requestURL := strings.ReplaceAll(strings.ReplaceAll(t.text, "#variants#", variant), "#url#", resource)
			if !slices.ContainsFunc(requests, func(r Request) bool { return r.URL == requestURL && r.Layer == t.entry.Layer }) {
				requests = append(requests, Request{requestURL, header, t.target, t.entry})
			}
		}
		add(resource, "")
		if slices.Contains(t.entry.Variants, firstSegment) || slices.Contains(t.entry.Variants, lastParameter) {
			continue // uri is already the URL of one variant.
		}
		for _, variant := range t.entry.Variants {
			add(resource, variant)
			if title, ok := strings.CutPrefix(resource, "/wiki/"); ok {
				add("/"+variant+"/"+title, "")
			}
		}
	}
	return requests, nil
}

// GroupByLayer splits the result of Plan into its layers. Each must be purged completely before the next,
// because a cache refills from the layer below it.
func GroupByLayer(requests []Request) (layers [][]Request) {
	for len(requests) > 0 {
		count := countFirstLayer(requests)
		layers = append(layers, requests[:count:count])
		requests = requests[count:]
	}
	return layers
}

func countFirstLayer(requests []Request) (count int) {
	for count < len(requests) && requests[count].Layer == requests[0].Layer {
		count++
	}
	return count
}

func (t template) buildHeader(uri string, changedAt time.Time) http.Header {
	if !t.hasPlaceholders {
		return t.header
	}
	header := t.header.Clone()
	for _, values := range header {
		parts := strings.Split(values[0], "#url#") // The URL is inserted last, because it may itself contain "#date#".
		for i := range parts {
			parts[i] = strings.ReplaceAll(parts[i], "#date#", changedAt.Format(time.RFC3339))
		}
		values[0] = strings.Join(parts, uri)
	}
	return header
}
