package app

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/source"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
)

const (
	// topicCheckIntervalFactor makes the check for unrouted Kafka topics less frequent
	// than the consumers' metadata refresh, because each check opens a connection.
	topicCheckIntervalFactor = 6
	maxHeartbeatPollInterval = time.Minute
)

// addSources adds the event streams, the polled wikis, the intake and one Kafka consumer for each routed rule.
func (p *Pipeline) addSources() error {
	settings := p.opts.Config
	router := p.NewRouter()
	userAgent := mediawiki.FormatUserAgent(p.opts.Version, settings.Contact)
	p.sources = append(p.sources, source.NewStreamSources(settings.EventStreams, userAgent, nil, router)...)
	for _, entry := range settings.Wikis {
		if entry.PollInterval.Duration > 0 {
			p.sources = append(p.sources, source.NewPollSource(entry, settings.Contact, p.opts.Wikis, p.opts.Store.WikiAccess, router))
		}
	}
	if settings.Options.Listen != "" {
		// The intake runs separately. This entry gives it a status and a heartbeat timeout.
		p.sources = append(p.sources, source.Source{Name: source.IntakeName, HeartbeatTimeout: settings.Options.InactivityTimeout.Duration})
	}
	if !settings.Kafka.IsEnabled() {
		return nil
	}
	var err error
	if p.cluster, err = source.NewCluster(settings.Kafka); err != nil {
		return err
	}
	for _, r := range p.routedRules {
		p.sources = append(p.sources, source.NewKafkaSource(p.cluster, settings.Options, r, router, p.opts.Alerts))
	}
	return nil
}

// RunSources reads all sources into the journal and monitors their heartbeats, until ctx ends.
func (p *Pipeline) RunSources(ctx context.Context) {
	var loops sync.WaitGroup
	for _, s := range p.sources {
		loops.Go(func() { s.Run(ctx, p.opts.Store.Journal) })
		loops.Go(func() { p.watchHeartbeat(ctx, s) })
	}
	if settings := p.opts.Config; settings.Kafka.IsEnabled() {
		interval := topicCheckIntervalFactor * settings.Options.MetadataWatchRefreshInterval.Duration
		loops.Go(func() { p.cluster.WatchTopics(ctx, interval, p.routedRules, p.opts.Alerts) })
	}
	loops.Wait()
}

// watchHeartbeat raises one alert each time that s exceeds its heartbeat timeout, until ctx ends.
func (p *Pipeline) watchHeartbeat(ctx context.Context, s source.Source) {
	timeout := s.HeartbeatTimeout
	startedAt := time.Now()
	var reportedLastSeenAt time.Time
	for clock.Sleep(ctx, min(timeout/4, maxHeartbeatPollInterval)) == nil {
		state, err := p.opts.Store.Journal.GetSourceState(ctx, s.Name)
		if err != nil {
			continue
		}
		lastSeenAt := getLaterTime(startedAt, state.LastSeenAt)
		if time.Since(lastSeenAt) <= timeout || lastSeenAt.Equal(reportedLastSeenAt) {
			continue
		}
		reportedLastSeenAt = lastSeenAt
		reason := cmp.Or(state.LastError, "no event was received")
		p.opts.Alerts.Raise(alert.SourceSilent, fmt.Sprintf("the source %s has been silent for %s: %s", s.Name, timeout, reason))
	}
}

func getLaterTime(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
