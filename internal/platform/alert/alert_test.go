package alert_test

import (
	"context"
	"encoding/json/v2"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
)

type fakeLimiter map[string]time.Time

func (t fakeLimiter) ReserveToken(_ context.Context, name string, interval time.Duration) (time.Duration, error) {
	if delay := time.Until(t[name]); delay > 0 {
		return delay, nil
	}
	t[name] = time.Now().Add(interval)
	return 0, nil
}

type fakeWebhook struct {
	mu            sync.Mutex
	isUnavailable bool
	texts         []string
}

func (w *fakeWebhook) RoundTrip(r *http.Request) (*http.Response, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var body struct {
		Text string `json:"text"`
	}
	if err := json.UnmarshalRead(r.Body, &body); err != nil || w.isUnavailable {
		return nil, errors.New("unavailable")
	}
	w.texts = append(w.texts, body.Text)
	return httptest.NewRecorder().Result(), nil
}

func (w *fakeWebhook) takeTexts(isUnavailable bool) (texts []string) {
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	texts, w.texts, w.isUnavailable = w.texts, nil, isUnavailable
	return texts
}

func TestAlerter_MergesRepeatedAlertsAndRetriesTheWebhook(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		hook := &fakeWebhook{}
		alerts := alert.New(config.Alerts{Webhook: "https://chat.example.org/secret"}, fakeLimiter{}, prometheus.NewRegistry())
		alerts.Client.Transport = hook
		go alerts.Run(t.Context())

		alerts.Raise(alert.SyncFailed, "<!channel> failed")
		require.Equal(t, []string{"wikiflow: `&lt;!channel&gt; failed`"}, hook.takeTexts(false))
		for range 100 {
			alerts.Raise(alert.SyncFailed, "again")
		}
		alerts.Raise(alert.QueueFull, "full")
		require.Equal(t, []string{"wikiflow: `full`"}, hook.takeTexts(true))

		time.Sleep(7 * time.Minute) // The synctest clock advances immediately.
		require.Empty(t, hook.takeTexts(false))
		time.Sleep(5 * time.Minute)
		require.Equal(t, []string{"wikiflow: `again` (and 99 more)"}, hook.takeTexts(false))
	})
}
