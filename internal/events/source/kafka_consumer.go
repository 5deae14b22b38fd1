package source

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
)

const (
	// A consumer stops fetching while a journal partition of its rule has reached one of these limits, so that the rest of a
	// backlog stays in Kafka.
	maxBacklogEvents = 20_000
	maxBacklogBytes  = 32 << 20
	// The backlog is then rechecked at an interval that grows with the time since the last record, within these limits.
	minBacklogCheckInterval = 10 * time.Millisecond
	maxBacklogCheckInterval = time.Second

	// pingInterval is how often a consumer that receives no records checks that a broker is reachable.
	pingInterval  = 15 * time.Second
	brokerTimeout = 10 * time.Second
	// deliveryTimeout limits the time to store and commit the records of one poll.
	deliveryTimeout     = time.Minute
	groupSessionTimeout = 20 * time.Second
	maxFetchWait        = 250 * time.Millisecond
	maxFetchBytes       = 4 * maxBatchBytes

	// heartbeatTimeout is the alert threshold of the Kafka and poll sources, which report even when they have no events.
	heartbeatTimeout = 5 * time.Minute
)

// consumer reads the Kafka topics of one rule, as a member of that rule's consumer group.
type consumer struct {
	name string
	rule *rule.Rule
	// router delivers to rule only. allRules is used only to check whether another rule matches an event.
	router, allRules rule.Router
	alerts           rule.Alerts
	cluster          Cluster
	options          []kgo.Opt
}

// NewKafkaSource returns a source that consumes the topics of r in r's own consumer group. r must be one of allRules.
func NewKafkaSource(cluster Cluster, settings config.Options, r *rule.Rule, allRules rule.Router, alerts rule.Alerts) Source {
	group := settings.GroupIDPrefix + r.Name
	refreshInterval := settings.MetadataWatchRefreshInterval.Duration
	c := &consumer{
		name: "kafka " + group, rule: r, cluster: cluster, allRules: allRules, alerts: alerts,
		router: rule.Router{Journal: allRules.Journal, Rules: []*rule.Rule{r}, Durable: true, BeforeRouting: allRules.BeforeRouting},
	}
	c.options = []kgo.Opt{
		kgo.ConsumerGroup(group), kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.SessionTimeout(groupSessionTimeout),
		// Literal topic names are passed as regular expressions too, so that a topic may be created later.
		kgo.ConsumeRegex(), kgo.ConsumeTopics(listExpressions(r.Topics)...), kgo.ConsumeExcludeTopics(listExpressions(r.ExcludeTopics)...),
		kgo.MetadataMaxAge(refreshInterval), kgo.MetadataMinAge(min(refreshInterval, time.Second)),
		kgo.FetchMaxBytes(maxFetchBytes), kgo.FetchMaxWait(maxFetchWait),
	}
	return Source{Name: c.name, HeartbeatTimeout: heartbeatTimeout, read: c.read}
}

func listExpressions(patterns []config.Pattern) (expressions []string) {
	for _, pattern := range patterns {
		expressions = append(expressions, pattern.FormatRegexp())
	}
	return expressions
}

// read consumes records until an error occurs or ctx ends. It ignores the position, because Kafka stores the group's offsets.
func (c *consumer) read(ctx context.Context, _ string) error {
	// With a static instance ID, a restarted process replaces a killed one without waiting for groupSessionTimeout.
	instanceID := kgo.InstanceID("wikiflow-" + c.router.Journal.GetStoreID())
	client, err := c.cluster.newClient(slices.Concat(c.options, []kgo.Opt{instanceID})...)
	if err != nil {
		return err
	}
	defer client.CloseAllowingRebalance()
	var reportedAt, lastRecordAt time.Time
	for {
		if time.Since(reportedAt) >= pingInterval {
			if err := c.recordHeartbeat(ctx, client); err != nil {
				return err
			}
			reportedAt = time.Now()
		}
		anyPaused, allPaused, err := c.applyBackpressure(ctx, client)
		if err != nil {
			return err
		}
		timeout := pingInterval
		if anyPaused {
			timeout = min(minBacklogCheckInterval+time.Since(lastRecordAt)/10, maxBacklogCheckInterval)
		}
		if allPaused {
			if err := clock.Sleep(ctx, timeout); err != nil {
				return err
			}
			continue
		}
		hasRecords, err := c.pollRecords(ctx, client, timeout)
		if err != nil {
			return err
		}
		if hasRecords {
			lastRecordAt = time.Now()
			reportedAt = lastRecordAt
		}
	}
}

// recordHeartbeat pings the cluster and, if a broker responds, records in the journal that the source is alive.
func (c *consumer) recordHeartbeat(ctx context.Context, client *kgo.Client) error {
	pingCtx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	if err := client.Ping(pingCtx); err != nil {
		return fmt.Errorf("no Kafka broker is reachable: %w", err)
	}
	return c.router.Deliver(ctx, journal.SourceReport{Name: c.name}, nil)
}

// applyBackpressure pauses each topic whose journal partition is full, and resumes the others. If the rule has a single
// partition and that is full, allPaused is set and the caller must not poll.
func (c *consumer) applyBackpressure(ctx context.Context, client *kgo.Client) (anyPaused, allPaused bool, err error) {
	topicsToResume := client.PauseFetchTopics() // Without arguments, it only returns the paused topics.
	state, err := c.router.Journal.GetRuleState(ctx, c.rule.Name)
	if err != nil {
		return false, false, err
	}
	isFull := state.Backlog >= maxBacklogEvents || state.BacklogBytes >= maxBacklogBytes
	if !c.rule.IsFair() {
		return isFull, isFull, nil
	}
	if !isFull && len(topicsToResume) == 0 {
		return false, false, nil
	}
	sizes, err := c.router.Journal.ListPartitionSizes(ctx, c.rule.Name)
	if err != nil {
		return false, false, err
	}
	for _, size := range sizes {
		// Pausing discards the fetched records, so a topic stays paused until its backlog is below half of the limit.
		factor := int64(1)
		if slices.Contains(topicsToResume, size.Name) {
			factor = 2
		}
		if size.Events*factor >= maxBacklogEvents || size.Bytes*factor >= maxBacklogBytes {
			client.PauseFetchTopics(size.Name)
			anyPaused = true
			topicsToResume = slices.DeleteFunc(topicsToResume, func(topic string) bool { return topic == size.Name })
		}
	}
	if len(topicsToResume) > 0 {
		client.ResumeFetchTopics(topicsToResume...)
	}
	return anyPaused, false, nil
}

// pollRecords waits up to timeout for records, stores them, and reports whether there were any.
func (c *consumer) pollRecords(ctx context.Context, client *kgo.Client, timeout time.Duration) (bool, error) {
	pollCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	fetches := client.PollRecords(pollCtx, maxBatchEvents)
	defer client.AllowRebalance()
	records := fetches.Records()
	if len(records) > 0 {
		if err := c.deliverAndCommit(ctx, client, records); err != nil {
			return false, err
		}
	}
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	if err := fetches.Err(); err != nil && !errors.Is(err, context.DeadlineExceeded) {
		// The client retries by itself, and one unauthorized topic must not stop the others.
		slog.Warn("cannot fetch from Kafka", "source", c.name, "topic", fetches.Errors()[0].Topic, "error", err)
		return false, c.router.Journal.RecordSourceError(ctx, c.name, err.Error())
	}
	return len(records) > 0, nil
}

// deliverAndCommit stores records and commits their offsets. It continues after ctx ends, because the next process would
// otherwise receive the records again.
func (c *consumer) deliverAndCommit(ctx context.Context, client *kgo.Client, records []*kgo.Record) error {
	deliveryCtx, cancelDelivery := context.WithTimeout(context.WithoutCancel(ctx), deliveryTimeout)
	defer cancelDelivery()
	if err := c.deliverRecords(deliveryCtx, records); err != nil {
		return err
	}
	commitCtx, cancelCommit := context.WithTimeout(deliveryCtx, brokerTimeout)
	defer cancelCommit()
	if err := client.CommitRecords(commitCtx, records...); err != nil {
		slog.Warn("cannot commit Kafka offsets; some events may be delivered again", "source", c.name, "error", err)
	}
	return nil
}

// deliverRecords converts records to events, and appends those that the rule matches to its journal.
func (c *consumer) deliverRecords(ctx context.Context, records []*kgo.Record) error {
	report := journal.SourceReport{Name: c.name, Received: int64(len(records))}
	events := make([]event.Event, 0, len(records))
	now := time.Now().UTC()
	for _, record := range records {
		if event.IsCanary(gjson.GetBytes(record.Value, "meta")) {
			report.Dropped++
			continue
		}
		id := record.Topic + "/" + strconv.Itoa(int(record.Partition)) + "/" + strconv.FormatInt(record.Offset, 10)
		if len(record.Headers) == 1 && record.Headers[0].Key == idHeader && len(record.Headers[0].Value) > 0 {
			id = string(record.Headers[0].Value)
		}
		events = append(events, event.Event{ID: id, Topic: record.Topic, ReceivedAt: now, ProducedAt: record.Timestamp, Data: record.Value})
	}
	unmatched, err := c.router.Route(ctx, report, events)
	if err != nil {
		return err
	}
	return c.deadLetterUnrouted(ctx, events, unmatched)
}
