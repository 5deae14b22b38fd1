package source

import (
	"slices"
	"strings"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/mediawiki/change"
)

// visibilityTopics are the only streams that report suppressions. Each stream's name equals its topic.
var visibilityTopics = []string{"mediawiki.page_change.v1", "mediawiki.revision-visibility-change"}

// changeTopics are the streams from which mirror and citations rules can read changes to pages.
var changeTopics = append([]string{
	"mediawiki.recentchange", "mediawiki.revision-create",
	"mediawiki.page-create", "mediawiki.page-move", "mediawiki.page-delete", "mediawiki.page-undelete",
}, visibilityTopics...)

// streamURL is an EventStreams URL of the form BASE/v2/stream/NAME[,NAME...][?QUERY]. A URL of another form has no names.
type streamURL struct {
	base  string
	names []string
	query string
}

const streamPath = "/v2/stream/"

func parseStreamURL(text string) streamURL {
	location, query, _ := strings.Cut(text, "?")
	base, list, found := strings.Cut(location, streamPath)
	if !found {
		return streamURL{base: location, query: query}
	}
	return streamURL{base: base + streamPath, names: strings.Split(strings.ReplaceAll(list, "%2C", ","), ","), query: query}
}

// withNames returns the URL with its stream names replaced by names.
func (u streamURL) withNames(names []string) string {
	return strings.TrimSuffix(u.base+strings.Join(names, ",")+"?"+u.query, "?")
}

// listChangeTopics returns the changeTopics that the URL requests, by their full name or by an alias such as
// recentchange.
func (u streamURL) listChangeTopics() []string {
	return slices.DeleteFunc(slices.Clone(changeTopics), func(topic string) bool {
		return !slices.Contains(u.names, topic) && !slices.Contains(u.names, strings.TrimPrefix(topic, "mediawiki."))
	})
}

func tracksPages(r *rule.Rule) bool {
	return r.TaskType == config.MirrorTask || r.TaskType == config.CitationsTask
}

// needsSuppressions reports whether r is a mirror or citations rule that reads one of topics. Such a rule publishes
// page content, so it must learn of suppressions.
func needsSuppressions(r *rule.Rule, topics []string) bool {
	return tracksPages(r) && slices.ContainsFunc(topics, r.MatchesTopic)
}

// listAddedStreams returns, for each URL, the visibilityTopics to request in addition to the configured streams. They
// are added to the first URL of each server that a mirror or citations rule reads. They share its connection, because
// Wikimedia allows only two connections per IP address.
func listAddedStreams(urls []streamURL, rules []*rule.Rule) [][]string {
	requestedByServer := map[string][]string{}
	for _, u := range urls {
		requestedByServer[u.base] = append(requestedByServer[u.base], u.listChangeTopics()...)
	}
	added := make([][]string, len(urls))
	for i, u := range urls {
		if !slices.ContainsFunc(rules, func(r *rule.Rule) bool { return needsSuppressions(r, u.listChangeTopics()) }) {
			continue
		}
		for _, topic := range visibilityTopics {
			if !slices.Contains(requestedByServer[u.base], topic) {
				added[i] = append(added[i], topic)
			}
		}
		requestedByServer[u.base] = visibilityTopics
	}
	return added
}

// withSuppressions returns a copy of router that also delivers the visibilityTopics to mirror and citations rules.
// Other rules do not receive addedTopics.
func withSuppressions(router rule.Router, addedTopics []string) rule.Router {
	router.SupplementOnlyTopics = addedTopics
	router.Supplement = func(r *rule.Rule, events []event.Event) (needed []event.Event) {
		if !needsSuppressions(r, changeTopics) {
			return nil
		}
		// A rule's match conditions are written for another schema and cannot be applied to these events, so a rule
		// that has any receives only the visibility changes. So does a citations rule, which would otherwise fetch an
		// edit's revisions twice.
		needsEveryChange := r.TaskType == config.MirrorTask && len(r.Match)+len(r.MatchNot) == 0
		for _, e := range events {
			if slices.Contains(visibilityTopics, e.Topic) && (needsEveryChange || changesVisibility(e)) {
				needed = append(needed, e)
			}
		}
		return needed
	}
	return router
}

func changesVisibility(e event.Event) bool {
	c := change.Parse(e.Data)
	return c.Kind == change.VisibilityChanged || c.Suppressed
}
