package purge

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/wikiflow/wikiflow/internal/events/dedupe"
	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
)

// cloudflareInterval obeys the limit of Cloudflare's API, 1,200 requests in five minutes. Events accumulate into
// batches meanwhile.
const cloudflareInterval = 250 * time.Millisecond

// cloudflare is the task for Cloudflare, which purges many URLs in one API request.
type cloudflare struct {
	*cache
	limiter *rate.Limiter
}

func newCloudflare(c *cache) cloudflare {
	return cloudflare{c, rate.NewLimiter(rate.Every(cloudflareInterval), 1)}
}

func (c cloudflare) newTask() rule.Task {
	return rule.Task{BatchSize: c.settings.CFBatchSize, Run: c.run}
}

func (c cloudflare) run(ctx context.Context, events []event.Event) []error {
	errs := make([]error, len(events))
	purges := make([]purge, len(events))
	requestsByEvent := make([][]Request, len(events))
	// errorsByURL has an entry for each URL to send, which is nil until its request fails.
	errorsByURL := map[string]error{}
	var unsent []Request
	for i, e := range events {
		purges[i], requestsByEvent[i], errs[i] = c.prepare(ctx, e)
		for _, r := range requestsByEvent[i] {
			if _, queued := errorsByURL[r.URL]; queued || c.sent.Covers(newCondition(r, e.ReceivedAt)) {
				c.effects.CountOutcome(string(merged), 1)
			} else {
				errorsByURL[r.URL] = nil
				unsent = append(unsent, r)
			}
		}
	}
	for batch := range slices.Chunk(unsent, c.settings.CFBatchSize) {
		c.sendBatch(ctx, batch, errorsByURL)
	}
	for i := range events {
		for _, r := range requestsByEvent[i] {
			errs[i] = cmp.Or(errs[i], errorsByURL[r.URL])
		}
		if errs[i] == nil {
			c.forwardToNextLayer(purges[i], requestsByEvent[i])
		}
	}
	return errs
}

// sendBatch purges batch and records the result of each URL. It bisects a rejected batch to isolate the invalid URLs.
func (c cloudflare) sendBatch(ctx context.Context, batch []Request, errorsByURL map[string]error) {
	err := c.limiter.Wait(ctx)
	conditions := make([]dedupe.Condition, len(batch))
	for i, r := range batch {
		conditions[i] = newCondition(r, time.Time{})
	}
	if err == nil {
		err = c.sender.sendToCloudflare(ctx, batch)
	}
	if retry.IsPermanent(err) && len(batch) > 1 {
		c.sendBatch(ctx, batch[:len(batch)/2], errorsByURL)
		c.sendBatch(ctx, batch[len(batch)/2:], errorsByURL)
		return
	}
	if err == nil {
		c.sent.Record(conditions...)
		c.effects.CountOutcome(string(Purged), len(batch))
	}
	for _, r := range batch {
		errorsByURL[r.URL] = err
	}
}
