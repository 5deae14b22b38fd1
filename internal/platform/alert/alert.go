// Package alert reports conditions that need an operator: in the log, as a metric, and to a webhook. Start with
// [Alerter.Raise].
package alert

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/platform/httpclient"
)

// Kind identifies the condition that an alert reports.
type Kind string

// The kinds of alert.
const (
	SyncFailed    Kind = "sync_failed"
	QueueFull     Kind = "queue_full"
	Parked        Kind = "parked"
	RuleWaiting   Kind = "rule_waiting"
	SourceSilent  Kind = "source_silent"
	Retraction    Kind = "retraction"
	UnroutedTopic Kind = "unrouted_topic"
	DiskFull      Kind = "disk_full"
	WorkflowError Kind = "workflow_error"
)

const (
	// minAlertInterval is the minimum time between two alerts of one kind. Alerts that are raised in between are
	// merged.
	minAlertInterval = 5 * time.Minute
	// maxMessageLength is the length above which a merged alert only counts further alerts, without their messages.
	maxMessageLength = 1000
	webhookTimeout   = 10 * time.Second
)

// RateLimiter limits the rate of alerts across all processes. coordination.Coordinator implements it.
type RateLimiter interface {
	ReserveToken(ctx context.Context, name string, interval time.Duration) (delay time.Duration, err error)
}

// Alerter is safe for concurrent use. It sends alerts only while Run is running.
type Alerter struct {
	// Client sends the webhook requests.
	Client *http.Client

	webhook       config.Secret
	limiter       RateLimiter
	raisedCounter *prometheus.CounterVec
	wake          chan struct{}

	mu      sync.Mutex
	pending map[Kind]notice
}

// notice is the body of a webhook request. Slack and Mattermost display its Text.
type notice struct {
	Text    string `json:"text"`
	Kind    Kind   `json:"kind"`
	Message string `json:"message"`
	Count   int    `json:"count"`
}

// New returns an alerter, and registers its counter with metrics.
func New(settings config.Alerts, limiter RateLimiter, metrics prometheus.Registerer) *Alerter {
	a := &Alerter{
		Client:  &http.Client{Timeout: webhookTimeout},
		webhook: settings.Webhook,
		limiter: limiter,
		wake:    make(chan struct{}, 1),
		pending: map[Kind]notice{},
		raisedCounter: promauto.With(metrics).NewCounterVec(
			prometheus.CounterOpts{Name: "wikiflow_alerts_total", Help: "Alerts raised."}, []string{"kind"}),
	}
	for _, kind := range []Kind{SyncFailed, QueueFull, Parked, RuleWaiting, SourceSilent, Retraction, UnroutedTopic, DiskFull} {
		a.raisedCounter.WithLabelValues(string(kind)) // Prometheus detects the first increase only if the series exists before it.
	}
	return a
}

// Raise queues an alert. It does not block.
func (a *Alerter) Raise(kind Kind, message string) {
	a.raisedCounter.WithLabelValues(string(kind)).Inc()
	a.mergePending(notice{Kind: kind, Message: message, Count: 1})
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

func (a *Alerter) mergePending(n notice) {
	a.mu.Lock()
	defer a.mu.Unlock()
	// The messages are concatenated, because alerts of one kind can concern different rules or mirrors.
	previous := a.pending[n.Kind]
	n.Count += previous.Count
	if strings.Contains(previous.Message, n.Message) || len(previous.Message) > maxMessageLength {
		n.Message = previous.Message
	} else if previous.Message != "" {
		n.Message = previous.Message + "; " + n.Message
	}
	a.pending[n.Kind] = n
}

func (a *Alerter) takePending() map[Kind]notice {
	a.mu.Lock()
	defer a.mu.Unlock()
	taken := maps.Clone(a.pending)
	clear(a.pending)
	return taken
}

// Run sends alerts until ctx ends, and then logs the unsent ones.
func (a *Alerter) Run(ctx context.Context) {
	nextDelay := minAlertInterval
	for {
		select {
		case <-a.wake:
		case <-time.After(nextDelay):
		case <-ctx.Done():
			for _, n := range a.takePending() {
				n.log()
			}
			return
		}
		nextDelay = minAlertInterval
		for _, n := range a.takePending() {
			// If the store fails, the delay is zero and the alert is sent.
			if delay, _ := a.limiter.ReserveToken(ctx, "alert "+string(n.Kind), minAlertInterval); delay > 0 {
				nextDelay = min(nextDelay, delay)
				a.mergePending(n)
				continue
			}
			n.log()
			if err := a.postWebhook(ctx, n); err != nil {
				slog.Warn("the alert webhook failed; retrying later", "error", err)
				a.mergePending(n)
			}
		}
	}
}

func (n notice) log() { slog.Error("alert", "kind", n.Kind, "message", n.Message, "count", n.Count) }

// chatEscaper keeps a page title such as <!channel> or @all inside the code span, where it notifies nobody.
var chatEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'", "\n", " ")

func (a *Alerter) postWebhook(ctx context.Context, n notice) error {
	if a.webhook == "" {
		return nil
	}
	n.Text = "wikiflow: `" + chatEscaper.Replace(n.Message) + "`"
	if n.Count > 1 {
		n.Text += fmt.Sprintf(" (and %d more)", n.Count-1)
	}
	body, err := json.Marshal(n, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(a.webhook), bytes.NewReader(body))
	if err != nil {
		return errors.New("alerts.webhook is not a valid URL")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := a.Client.Do(request)
	if err != nil {
		return httpclient.StripURL(err) // The URL is a secret.
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return errors.New("HTTP " + response.Status)
	}
	return nil
}
