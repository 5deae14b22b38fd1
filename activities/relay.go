package activities

import (
	"context"

	"github.com/wikiflow/wikiflow/internal/relay"
	"github.com/wikiflow/wikiflow/workflows"
)

// Relays implements the activity of the Relay workflow.
type Relays struct{ Relay *relay.Relay }

// RunRelay sends the relay's rows. A concurrent attempt waits for the first to return, and then resumes from the stored
// cursor.
func (a Relays) RunRelay(ctx context.Context, input workflows.RelayInput) (workflows.None, error) {
	return runWithHeartbeat(ctx, func(ctx context.Context, _ func(int)) (workflows.None, error) {
		return workflows.None{}, a.Relay.Run(ctx, input.Follow)
	})
}
