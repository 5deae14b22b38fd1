// Package webhook is the task that posts each event to a URL. Start with [NewTask].
package webhook

import (
	"context"
	"net/http"
	"net/url"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/httpclient"
)

// NewTask returns the task of a webhook rule.
func NewTask(settings config.Rule) rule.Task {
	return rule.NewSingleEventTask(NewEndpoint(settings).Post)
}

// Endpoint posts events to a rule's URL. It is safe for concurrent use.
type Endpoint struct {
	// ExtraSuccessStatus, if set, is a status outside 2xx that also means success.
	ExtraSuccessStatus int

	settings config.Rule
	client   httpclient.Client
}

// NewEndpoint returns the endpoint that settings configure.
func NewEndpoint(settings config.Rule) Endpoint {
	return Endpoint{settings: settings, client: httpclient.NewClient()}
}

// Post sends e.Data, and returns an error that is classified for a rule.
func (endpoint Endpoint) Post(ctx context.Context, e event.Event) error {
	header := http.Header{
		"Content-Type":      {"application/json"},
		"Wikiflow-Event-Id": {escapeHeaderValue(e.ID)},
		"Wikiflow-Topic":    {escapeHeaderValue(e.Topic)},
	}
	response, err := endpoint.client.Do(ctx, httpclient.Request{
		Method: http.MethodPost,
		URL:    string(endpoint.settings.URL),
		Header: endpoint.settings.Headers.AddTo(header),
		Body:   e.Data,
	})
	if err != nil || response.Status == endpoint.ExtraSuccessStatus {
		return err
	}
	return response.Classify()
}

func escapeHeaderValue(text string) string { return (&url.URL{Path: text}).EscapedPath() }
