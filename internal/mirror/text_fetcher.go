package mirror

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

var errChunkDeadline = errors.New("the chunk's deadline passed before the text was requested")

// textFetcher prefetches the texts of revisions in concurrent batches, and returns them in the order of the revisions.
type textFetcher struct {
	// pending has the revisions that receiveSlots has not returned yet.
	pending []wiki.Revision
	batches chan *textBatch
	current *textBatch

	cancel     context.CancelFunc
	goroutines sync.WaitGroup
}

// textBatch is one request for texts. slots and err are valid once done is closed.
type textBatch struct {
	done  chan struct{}
	slots map[int64][]wiki.Slot
	err   error
}

// startTextFetcher starts to fetch the texts of revisions. It always requests the first batch, and no further one after duration.
func startTextFetcher(
	ctx context.Context, client *mediawiki.Client, pageID int64, revisions []wiki.Revision, duration time.Duration,
) *textFetcher {
	// The channel's capacity keeps one more batch in flight than the client's concurrency, so that no connection is idle
	// while a response is decoded and packed. It also bounds the memory.
	f := &textFetcher{pending: revisions, batches: make(chan *textBatch, client.Concurrency()), current: &textBatch{}}
	ctx, f.cancel = context.WithCancel(ctx)
	deadline := time.Now().Add(duration)
	f.goroutines.Go(func() {
		defer close(f.batches)
		for len(revisions) > 0 {
			batchRevisions := mediawiki.TakeNextBatch(revisions)
			revisions = revisions[len(batchRevisions):]
			batch := &textBatch{done: make(chan struct{})}
			f.batches <- batch // This cannot block forever, because stop drains the channel.
			f.goroutines.Go(func() {
				defer close(batch.done)
				batch.slots, batch.err = client.FetchTexts(ctx, pageID, batchRevisions)
			})
			if ctx.Err() != nil || !time.Now().Before(deadline) {
				return
			}
		}
	})
	return f
}

// isNext reports whether receiveSlots would return the slots of revisionID.
func (f *textFetcher) isNext(revisionID int64) bool {
	return len(f.pending) > 0 && f.pending[0].ID == revisionID
}

// receiveSlots waits for the slots of the first pending revision. It returns errChunkDeadline if they were never requested.
func (f *textFetcher) receiveSlots() ([]wiki.Slot, error) {
	if len(f.current.slots) == 0 {
		batch, ok := <-f.batches
		if !ok {
			return nil, errChunkDeadline
		}
		<-batch.done
		if batch.err != nil {
			return nil, batch.err
		}
		f.current = batch
	}
	id := f.pending[0].ID
	slots := f.current.slots[id]
	delete(f.current.slots, id)
	f.pending = f.pending[1:]
	return slots, nil
}

// stop cancels the requests and waits for all goroutines to end.
func (f *textFetcher) stop() {
	f.cancel()
	for batch := range f.batches {
		<-batch.done
	}
	f.goroutines.Wait()
}
