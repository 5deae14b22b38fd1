package app

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/events/source"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
)

const (
	// inboxPollInterval limits the delay before an event from an intake in another process is consumed.
	inboxPollInterval = 50 * time.Millisecond
	inboxRetryDelay   = 5 * time.Second
	inboxTaskTimeout  = 10 * time.Second
)

// Inbox is the internal rule that buffers the events of the HTTP intake. It is consumed
// without a workflow, so that events are accepted and passed on while Temporal is unavailable.
type Inbox struct {
	*rule.Rule
	closeKafkaClient func()
}

// NewInbox returns the inbox. It forwards events to Kafka if Kafka is configured, and otherwise routes them to the rules.
func (p *Pipeline) NewInbox() (Inbox, error) {
	inbox := Inbox{closeKafkaClient: func() {}}
	task := source.NewRouteTask(p.NewRouter())
	if p.opts.Config.Kafka.IsEnabled() {
		var err error
		if task, inbox.closeKafkaClient, err = source.NewForwardTask(p.cluster); err != nil {
			return Inbox{}, err
		}
	}
	settings := config.Rule{Name: config.IntakeRule, Concurrency: 1, Timeout: config.Duration{Duration: inboxTaskTimeout}}
	inbox.Rule = rule.New(settings.WithDefaults(), task, p.opts.Store.Journal, p.opts.Alerts)
	inbox.IdleTimeout = math.MaxInt64
	inbox.RetriesWithoutWorkflows = true
	p.inboxRule = inbox.Rule
	return inbox, nil
}

// Run consumes the inbox until ctx ends.
func (in Inbox) Run(ctx context.Context) {
	defer in.closeKafkaClient()
	for ctx.Err() == nil {
		needsConsumer, err := in.NeedsConsumer(ctx)
		if err == nil && needsConsumer {
			_, err = in.Consume(ctx)
		}
		delay := inboxPollInterval
		if err != nil && ctx.Err() == nil {
			slog.Warn("cannot consume the intake's events; retrying", "error", err)
			delay = inboxRetryDelay
		}
		_ = clock.Sleep(ctx, delay) // The loop condition checks ctx.
	}
}

// NewIntake returns the HTTP intake's writer, which stores events in inbox.
func (a *App) NewIntake(inbox Inbox) *source.Intake {
	return source.NewIntake(a.Config.Options, inbox.Rule, a.Store.Journal, a.Dir.TempDir)
}

// StandaloneIntake has the components of wikiflow intake, which runs no rules.
type StandaloneIntake struct {
	Inbox        Inbox
	alerts       *alert.Alerter
	kafkaEnabled bool
}

// NewStandaloneIntake checks the intake's settings and builds its components.
func (a *App) NewStandaloneIntake() (*StandaloneIntake, error) {
	if a.Config.Options.Listen == "" {
		return nil, errors.New("the intake is disabled; set options.listen in the configuration file")
	}
	if err := a.Config.CheckIntakeSecrets(); err != nil {
		return nil, err
	}
	alerts := alert.New(a.Config.Alerts, a.Dir.Coordinator, prometheus.NewRegistry())
	pipeline, err := a.newPipeline(alerts, func() {})
	if err != nil {
		return nil, err
	}
	inbox, err := pipeline.NewInbox()
	if err != nil {
		return nil, err
	}
	return &StandaloneIntake{Inbox: inbox, alerts: alerts, kafkaEnabled: a.Config.Kafka.IsEnabled()}, nil
}

// RunForwarder forwards the inbox to Kafka until ctx ends. Without Kafka it returns immediately:
// wikiflow serve then routes the events, because this process's copy of the rules may be outdated.
func (s *StandaloneIntake) RunForwarder(ctx context.Context) {
	if !s.kafkaEnabled {
		return
	}
	var loops sync.WaitGroup
	loops.Go(func() { s.Inbox.Run(ctx) })
	loops.Go(func() { s.alerts.Run(ctx) })
	loops.Wait()
}
