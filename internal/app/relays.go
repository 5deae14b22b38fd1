package app

import (
	"context"
	"fmt"
	"time"

	"github.com/wikiflow/wikiflow/internal/events/source"
	"github.com/wikiflow/wikiflow/internal/relay"
)

// relayHeartbeatTimeout is well above the interval at which an idle relay reports its position.
const relayHeartbeatTimeout = 5 * time.Minute

// addRelays adds each configured relay as a maintenance task that is always due, and as a source, which gives it a status.
func (p *Pipeline) addRelays() error {
	for i, settings := range p.opts.Config.Relays {
		if settings.DatabaseURL == "" || settings.AMQPURL == "" {
			continue // The secrets are not in this command's environment. A command that runs relays requires them.
		}
		r, err := relay.New(settings, p.opts.Store.Journal, p.opts.Store.Coordinator)
		if err != nil {
			return fmt.Errorf("relays[%d]: %w", i, err)
		}
		isDue := func(context.Context) (bool, error) { return true, nil }
		p.AddMaintenanceTask("relay-"+settings.Name, isDue, func(ctx context.Context) error { return r.Run(ctx, true) })
		p.sources = append(p.sources, source.Source{Name: r.Name, HeartbeatTimeout: relayHeartbeatTimeout})
	}
	return nil
}
