package api

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/wikiflow/wikiflow/internal/history"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
)

const (
	// maxConcurrentHistoryReads limits the CPU and memory that diffs and blames use.
	maxConcurrentHistoryReads = 4
	// historyReadWaitTimeout limits how long an additional request waits for a slot.
	historyReadWaitTimeout = 5 * time.Second
	// otherNodeRetryDelay gives another node time to push a mirror to the forge.
	otherNodeRetryDelay     = 5 * time.Second
	indexOverloadRetryDelay = time.Minute
)

// withHistory returns a handler that calls read on the history of the mirror in the path, and responds with the result.
// It responds with 202 while the history index is being built, and with invalidQueryMessage if the query is invalid.
func withHistory[Query, Result any](
	h *handlers, invalidQueryMessage string, read func(*history.History, Query) (Result, error),
) gin.HandlerFunc {
	return h.withMirror(func(c *gin.Context, m catalog.Mirror) {
		query, ok := readQuery[Query](c, invalidQueryMessage)
		if !ok || !checkHistoryAccess(c, m) {
			return
		}
		mirrorHistory, err := h.openHistory(c.Request.Context(), m)
		if errors.Is(err, history.ErrIndexOutdated) {
			c.Header("Retry-After", "1")
			c.JSON(http.StatusAccepted, history.Progress{Done: h.histories.Indexer.GetProgress(m.PageKey).Done, Total: m.Commits})
			return
		}
		if err != nil {
			handleError(c, err)
			return
		}
		defer mirrorHistory.Close()
		select {
		case h.historyReadSlots <- struct{}{}:
		case <-time.After(historyReadWaitTimeout):
			respondRetryAfter(c, http.StatusServiceUnavailable, "busy", "too many histories are being read", historyReadWaitTimeout)
			return
		}
		result, err := func() (Result, error) {
			// Release the slot before sending the response, which a slow client can block.
			defer func() { <-h.historyReadSlots }()
			return read(mirrorHistory, query)
		}()
		respondJSON(c, result, err)
	})
}

// openHistory converts the errors after which the caller should retry into a service.RetryAfterError.
func (h *handlers) openHistory(ctx context.Context, m catalog.Mirror) (*history.History, error) {
	mirrorHistory, err := h.histories.TryOpen(ctx, m)
	switch {
	case errors.Is(err, mirror.ErrOnAnotherNode):
		return nil, &service.RetryAfterError{Reason: err.Error(), Delay: otherNodeRetryDelay}
	case errors.Is(err, history.ErrTooManyIndexJobs):
		return nil, &service.RetryAfterError{Reason: err.Error(), Delay: indexOverloadRetryDelay}
	}
	return mirrorHistory, err
}

// checkHistoryAccess reports whether the caller may read the commits of m. If not, it sends an error response.
func checkHistoryAccess(c *gin.Context, m catalog.Mirror) bool {
	switch {
	case m.Commits > 0 && (m.IsPublic() || isOperator(c)):
		return true
	case m.State == catalog.Withdrawn:
		respondError(c, http.StatusGone, "withdrawn", "the mirror is withdrawn: "+m.Detail)
	case m.IsWithheld():
		respondRetryAfter(c, http.StatusServiceUnavailable, "busy", "the mirror is "+withheldDetail, withheldRetryDelay)
	default:
		respondError(c, http.StatusNotFound, "not_found", "the mirror has no public commits yet")
	}
	return false
}

func readOverview(h *history.History, _ struct{}) (history.Overview, error) {
	return h.ComputeOverview(), nil
}

type revisionsQuery struct {
	Editor string    `form:"editor"`
	Before time.Time `form:"before" time_format:"2006-01-02T15:04:05Z07:00"`
	Offset int       `form:"offset" binding:"min=0"`
	Limit  int       `form:"limit,default=50" binding:"min=1,max=500"`
}

const invalidRevisionsQueryMessage = "limit must be from 1 to 500, offset from 0, and before like 2020-01-31T00:00:00Z"

type revisionList struct {
	Revisions []history.Edit `json:"revisions"`
	Total     int            `json:"total"`
}

func readRevisions(h *history.History, q revisionsQuery) (list revisionList, _ error) {
	list.Revisions, list.Total = h.ListEdits(history.Filter{Editor: q.Editor, Before: q.Before}, q.Offset, q.Limit)
	return list, nil
}

type diffQuery struct {
	From string `form:"from"`
	To   string `form:"to"`
}

func readDiff(h *history.History, q diffQuery) (history.Diff, error) { return h.Diff(q.From, q.To) }

type blameQuery struct {
	Revision string `form:"rev"`
}

type blameResponse struct {
	Of       history.Edit      `json:"of"`
	Authors  []history.Author  `json:"authors"`
	Passages []history.Passage `json:"passages"`
}

func readBlame(h *history.History, q blameQuery) (blameResponse, error) {
	blame, err := h.Blame(q.Revision)
	if err != nil {
		return blameResponse{}, err
	}
	return blameResponse{blame.Edit, blame.ListAuthors(), blame.ListPassages()}, nil
}
