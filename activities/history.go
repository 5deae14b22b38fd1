package activities

import (
	"context"

	"github.com/wikiflow/wikiflow/internal/history"
	"github.com/wikiflow/wikiflow/internal/mirror/payload"
)

// History implements the activity of the IndexHistory workflow.
type History struct{ *history.Indexer }

// IndexChunk indexes the next chunk of revisions and reports whether the index is complete. It may run more than once
// for the same input.
func (a History) IndexChunk(ctx context.Context, request payload.IndexRequest) (bool, error) {
	return runWithHeartbeat(ctx, func(ctx context.Context, _ func(int)) (bool, error) { return a.Advance(ctx, request) })
}
