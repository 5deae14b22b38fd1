package app

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/source"
	"github.com/wikiflow/wikiflow/internal/jobs"
	"github.com/wikiflow/wikiflow/internal/purge"
)

const (
	// maxCheckedParkedEvents limits the dead-lettered events that checkJobSignatures reads.
	maxCheckedParkedEvents = 10_000
	// cacheCheckPath is the path of a page that does not exist, so purging it has no effect.
	cacheCheckPath = "/wiki/Wikiflow_doctor"
)

// Check tests one external dependency of the configuration, for wikiflow doctor.
type Check struct {
	Name string
	// Run returns a description of the result if the check passes.
	Run func(context.Context) (string, error)
}

// ListChecks returns the checks of the Kafka brokers, the intake, the job endpoints and the caches.
// No check runs a job or purges an existing page.
func (p *Pipeline) ListChecks() []Check {
	settings := p.opts.Config
	var checks []Check
	if settings.Kafka.IsEnabled() {
		checks = append(checks, Check{"kafka", p.checkKafka})
	}
	if settings.Options.Listen != "" {
		checks = append(checks, Check{"intake", p.checkIntake})
	}
	if settings.FindRuleByTask(config.JobTask) != nil {
		checks = append(checks, listJobEndpointChecks(settings.JobRunner)...)
		checks = append(checks, Check{"job signatures", p.checkJobSignatures})
	}
	if settings.FindRuleByTask(config.PurgeTask) != nil {
		checks = append(checks, listCacheChecks(settings.Purge)...)
	}
	return checks
}

// checkKafka fails if the brokers are unavailable, or if no rule reads one of their job or purge topics.
func (p *Pipeline) checkKafka(ctx context.Context) (string, error) {
	topics, err := p.cluster.ListTopics(ctx)
	if err != nil {
		return "", err
	}
	if unrouted := source.ListUnroutedTopics(topics, p.routedRules); len(unrouted) > 0 {
		return "", fmt.Errorf("no rule reads the jobs or purges of %s; add a rule, with taskType: count if they must not run here",
			strings.Join(unrouted, ", "))
	}
	var groups []string
	for _, r := range p.routedRules {
		matchingTopics := slices.DeleteFunc(slices.Clone(topics), func(topic string) bool { return !r.MatchesTopic(topic) })
		groups = append(groups, fmt.Sprintf("%s%s %d", p.opts.Config.Options.GroupIDPrefix, r.Name, len(matchingTopics)))
	}
	return fmt.Sprintf("topics: %d; by consumer group: %s", len(topics), cmp.Or(strings.Join(groups, ", "), "none")), nil
}

// checkIntake passes even if nothing listens on the address, because that is normal before the first start.
func (p *Pipeline) checkIntake(ctx context.Context) (string, error) {
	address := p.opts.Config.Options.Listen
	connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return "no process listens on " + address + "; MediaWiki's events are lost until wikiflow serve or wikiflow intake runs", nil
	}
	return "a process listens on " + address, connection.Close()
}

func listJobEndpointChecks(settings config.JobRunner) []Check {
	newCheck := func(name string, route jobs.Route) Check {
		return Check{name, func(ctx context.Context) (string, error) { return "accepts jobs", jobs.Probe(ctx, settings, route) }}
	}
	var checks []Check
	if settings.Endpoint != "" {
		checks = append(checks, newCheck("job endpoint", jobs.Route{URL: settings.Endpoint}))
	}
	for _, wikiName := range slices.Sorted(maps.Keys(settings.Endpoints)) {
		route := jobs.Route{URL: settings.Endpoints[wikiName]}
		if settings.HostFromDomain && strings.Contains(wikiName, ".") {
			route.Host = wikiName
		}
		checks = append(checks, newCheck("job endpoint of "+wikiName, route))
	}
	return checks
}

// checkJobSignatures looks for a dead-lettered job with an invalid signature.
// It cannot send a test job, because only the wiki can sign one.
func (p *Pipeline) checkJobSignatures(ctx context.Context) (string, error) {
	parkedEvents, err := p.opts.Store.Journal.ListParked(ctx, journal.ParkedFilter{}, 0, maxCheckedParkedEvents)
	if err != nil {
		return "", err
	}
	for _, e := range parkedEvents {
		if strings.HasPrefix(e.Error, jobs.BadSignature) {
			return "", fmt.Errorf("the parked event %d was rejected: %s", e.Number, e.Error)
		}
	}
	return "no job is parked because of its signature", nil
}

// listCacheChecks returns one check for each distinct combination of cache, host and HTTP method.
func listCacheChecks(settings config.Purge) []Check {
	sender := purge.NewSender(settings)
	isListed := map[string]bool{}
	var checks []Check
	for _, entry := range settings.Entries {
		entry.PathMatch = ""
		entry.Variants = nil
		// An invalid host gives an error and no requests, so there is nothing to check.
		requests, _ := purge.NewPlanner([]config.PurgeEntry{entry}).Plan("//"+entry.Host+cacheCheckPath, time.Now().UTC())
		for _, request := range requests {
			name := fmt.Sprintf("%s for %s", request.Target, entry.Host)
			if isListed[name+request.Method] {
				continue
			}
			isListed[name+request.Method] = true
			checks = append(checks, Check{name, func(ctx context.Context) (string, error) { return checkCache(ctx, sender, request) }})
		}
	}
	return checks
}

func checkCache(ctx context.Context, sender purge.Sender, request purge.Request) (string, error) {
	outcome, err := sender.Send(ctx, request)
	if outcome == purge.Purged && request.Method == http.MethodGet {
		return "responds to GET, which purges only if the URL is a purge endpoint; most caches need method: PURGE", err
	}
	return fmt.Sprintf("responds (%s)", strings.ReplaceAll(string(outcome), "_", " ")), err
}
