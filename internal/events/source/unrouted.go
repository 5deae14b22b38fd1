package source

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

// A job or a purge is a request for work, which MediaWiki never resends. Unlike other events, it must not be discarded
// if no rule matches it. This file dead-letters or reports such events.

// getTopicTaskType returns config.JobTask or config.PurgeTask for a topic with the conventional name, and otherwise "".
func getTopicTaskType(topic string) string {
	switch {
	case strings.Contains(topic, "mediawiki.job."):
		return config.JobTask
	case strings.HasSuffix(topic, "cdn-url-purges"):
		return config.PurgeTask
	}
	return ""
}

// getEventTaskType returns config.JobTask or config.PurgeTask according to the schema of e or else its topic, and ""
// for any other event.
func getEventTaskType(e event.Event) string {
	switch schema := gjson.GetBytes(e.Data, `\$schema`).Str; {
	case strings.HasPrefix(schema, "/mediawiki/job/"):
		return config.JobTask
	case strings.HasPrefix(schema, "/resource_change/") && gjson.GetBytes(e.Data, "tags.0").Str == "mediawiki":
		return config.PurgeTask // With other tags, EventBus uses this schema for notifications.
	}
	return getTopicTaskType(e.Topic)
}

// NewRouteTask returns a task that routes the intake's events to the rules. It dead-letters a job or purge that no rule
// matches. Retrying such an event routes it again.
func NewRouteTask(router rule.Router) rule.Task {
	return rule.Task{BatchSize: maxBatchEvents, Run: func(ctx context.Context, events []event.Event) []error {
		unmatched, err := router.Route(ctx, journal.SourceReport{Name: IntakeName}, events)
		if err != nil {
			return rule.RepeatError(events, retry.TransientError{Cause: err, IsOutage: true})
		}
		errs := make([]error, len(events))
		for _, i := range unmatched {
			if taskType := getEventTaskType(events[i]); taskType != "" {
				errs[i] = retry.PermanentError{Cause: fmt.Errorf("no rule matches this %s of the topic %.100s; "+
					"add one with taskType: %[1]s, restart, and run: wikiflow parked retry --rule %[3]s",
					taskType, events[i].Topic, config.IntakeRule)}
			}
		}
		return errs
	}}
}

// deadLetterUnrouted dead-letters the jobs or purges that the consumer has read and that no rule matches, because
// committing their offsets would discard them. unmatched has the indexes of the events that c.rule does not match. If
// several rules of the same task type read a topic, only the first of them dead-letters its events.
func (c *consumer) deadLetterUnrouted(ctx context.Context, events []event.Event, unmatched []int) error {
	var candidates []event.Event
	for _, i := range unmatched {
		firstRuleIndex := slices.IndexFunc(c.allRules.Rules, func(r *rule.Rule) bool {
			return r.TaskType == c.rule.TaskType && r.MatchesTopic(events[i].Topic)
		})
		if firstRuleIndex >= 0 && c.allRules.Rules[firstRuleIndex] == c.rule && getEventTaskType(events[i]) == c.rule.TaskType {
			candidates = append(candidates, events[i])
		}
	}
	if len(candidates) == 0 {
		return nil
	}
	unmatched, err := c.allRules.FindUnmatched(ctx, candidates)
	if err != nil || len(unmatched) == 0 {
		return err
	}
	unrouted := make([]event.Event, len(unmatched))
	for i, index := range unmatched {
		unrouted[i] = candidates[index]
	}
	reason := fmt.Sprintf("no rule's match and matchNot select this %s; a retry runs it in the rule %s", c.rule.TaskType, c.rule.Name)
	if err := c.router.Journal.Park(ctx, c.rule.Name, unrouted, reason); err != nil {
		return err
	}
	c.alerts.Raise(alert.Parked, fmt.Sprintf("the rule %s has parked an event: %s", c.rule.Name, reason))
	return nil
}

// ListUnroutedTopics returns the job and purge topics among topics that no rule reads. It returns nil if no rule runs
// jobs or purges, because another program is then responsible for them.
func ListUnroutedTopics(topics []string, rules []*rule.Rule) []string {
	if !runsJobsOrPurges(rules) {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(slices.Values(topics)), func(topic string) bool {
		isRouted := slices.ContainsFunc(rules, func(r *rule.Rule) bool { return !tracksPages(r) && r.MatchesTopic(topic) })
		return isRouted || getTopicTaskType(topic) == ""
	})
}

func runsJobsOrPurges(rules []*rule.Rule) bool {
	return slices.ContainsFunc(rules, func(r *rule.Rule) bool { return r.TaskType == config.JobTask || r.TaskType == config.PurgeTask })
}

// WatchTopics lists the cluster's topics every interval until ctx ends, and raises one alert for each unrouted topic. The
// topic's records stay in Kafka, where a rule that is added later can read them.
func (c Cluster) WatchTopics(ctx context.Context, interval time.Duration, rules []*rule.Rule, alerts rule.Alerts) {
	if !runsJobsOrPurges(rules) {
		return
	}
	reported := map[string]bool{}
	for {
		listCtx, cancel := context.WithTimeout(ctx, brokerTimeout)
		topics, _ := c.ListTopics(listCtx) // The consumers report an unavailable broker.
		cancel()
		for _, topic := range ListUnroutedTopics(topics, rules) {
			if !reported[topic] {
				reported[topic] = true
				alerts.Raise(alert.UnroutedTopic,
					fmt.Sprintf("no rule reads the Kafka topic %s; add one before Kafka's retention deletes its records", topic))
			}
		}
		if clock.Sleep(ctx, interval) != nil {
			return
		}
	}
}
