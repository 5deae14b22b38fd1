package api

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/gin-contrib/sse"
	"github.com/gin-gonic/gin"

	citationcatalog "github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
)

const (
	maxConcurrentFeeds = 1000
	// feedPollInterval is the longest delay before a delta from any process appears in the feed.
	feedPollInterval = 100 * time.Millisecond
	// feedKeepAliveInterval is shorter than the one minute after which proxies close an idle connection.
	feedKeepAliveInterval = 20 * time.Second
	feedBatchSize         = 500
)

// serveFeed streams deltas as server-sent events. Each event's ID is the delta's number.
func (h *handlers) serveFeed(c *gin.Context, search citationSearch, filter citationcatalog.CitationFilter) {
	ctx := c.Request.Context()
	lastNumber, err := h.store.Citations.GetLastDeltaNumber(ctx)
	if err != nil {
		handleError(c, err)
		return
	}
	if id := c.GetHeader("Last-Event-ID"); id != "" {
		number, err := strconv.ParseInt(id, 10, 64)
		if err != nil {
			respondError(c, http.StatusBadRequest, "bad_request", "Last-Event-ID must be the ID of an event from this feed")
			return
		}
		search.After = &number
	}
	after := lastNumber
	if search.After != nil {
		after = *search.After
	}
	if after > lastNumber {
		respondError(c, http.StatusBadRequest, "bad_request",
			fmt.Sprintf("delta %d does not exist yet; the last delta is %d", after, lastNumber))
		return
	}
	select {
	case h.feedSlots <- struct{}{}:
		defer func() { <-h.feedSlots }()
	default:
		respondRetryAfter(c, http.StatusServiceUnavailable, "busy", "the feed has too many clients", feedKeepAliveInterval)
		return
	}
	c.Header("Content-Type", "text/event-stream")
	c.Header("X-Accel-Buffering", "no") // This disables response buffering in nginx.
	if search.After == nil {
		// An ID without data dispatches no event, but sets the position from which the client resumes after a
		// reconnection. The write is buffered, so streamDeltas detects any error.
		_, _ = io.WriteString(c.Writer, "id:"+strconv.FormatInt(after, 10)+"\n\n")
	}
	h.streamDeltas(c, search, filter, after)
}

// streamDeltas sends the deltas whose numbers are greater than after. It returns on any error,
// and the client then reconnects with Last-Event-ID.
func (h *handlers) streamDeltas(c *gin.Context, search citationSearch, filter citationcatalog.CitationFilter, after int64) {
	ctx := c.Request.Context()
	ticker := time.NewTicker(feedPollInterval)
	defer ticker.Stop()
	var sentAt time.Time
	for {
		deltas, cursor, err := h.fetchNextDeltas(ctx, search, filter, after)
		if err != nil {
			return
		}
		if len(deltas) > 0 || time.Since(sentAt) > feedKeepAliveInterval {
			sentAt = time.Now()
			if err := writeDeltas(c.Writer, deltas); err != nil {
				return
			}
		}
		after = cursor
		if len(deltas) == feedBatchSize {
			continue
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		case <-getShutdownChannel(ctx):
			return
		}
	}
}

// writeDeltas writes one event for each delta, followed by a keep-alive comment, and flushes w.
func writeDeltas(w http.ResponseWriter, deltas []citationcatalog.DeltaWithWork) error {
	extendWriteDeadline(w)
	for _, delta := range deltas {
		// After a write error, the write of the comment fails too.
		_ = sse.Encode(w, sse.Event{Id: strconv.FormatInt(delta.Number, 10), Data: newDeltaView(delta)})
	}
	if _, err := io.WriteString(w, ":\n"); err != nil {
		return err
	}
	return http.NewResponseController(w).Flush()
}

// fetchNextDeltas returns the next batch of matching deltas, and the value of after for the next call.
func (h *handlers) fetchNextDeltas(
	ctx context.Context, search citationSearch, filter citationcatalog.CitationFilter, after int64,
) (_ []citationcatalog.DeltaWithWork, cursor int64, err error) {
	cursor, err = h.lastDeltaNumber.getOrCompute(ctx, 0, feedPollInterval/2, h.store.Citations.GetLastDeltaNumber)
	if err != nil || cursor <= after {
		return nil, after, err
	}
	if search.Page != "" {
		// Resolve the page again, because it may have been stored since the feed started. withCitations has validated the URL.
		pageURL, _ := mediawiki.ParsePageURL(search.Page)
		if filter.Pages, err = h.findPages(ctx, pageURL); err != nil {
			return nil, after, err
		}
	}
	deltas, err := h.store.Citations.ListDeltasAfter(ctx, filter, after, cursor, feedBatchSize)
	if len(deltas) == feedBatchSize {
		cursor = deltas[feedBatchSize-1].Number
	}
	return deltas, cursor, err
}
