package app

import (
	"context"
	"errors"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/purge"
)

// SendPurges sends requests layer by layer without the journal, and calls report with the result of each.
// It stops after a layer in which a request failed, because the next layer would refill from the stale cache.
func SendPurges(
	ctx context.Context, settings config.Purge, requests []purge.Request, report func(purge.Request, purge.Outcome, error),
) error {
	sender := purge.NewSender(settings)
	for i, layer := range purge.GroupByLayer(requests) {
		if i > 0 {
			if err := clock.Sleep(ctx, settings.LayerDelay.Duration); err != nil {
				return err
			}
		}
		hasFailed := false
		for _, request := range layer {
			outcome, err := sender.Send(ctx, request)
			report(request, outcome, err)
			hasFailed = hasFailed || err != nil
		}
		if hasFailed {
			return errors.New("at least one purge request failed")
		}
	}
	return nil
}
