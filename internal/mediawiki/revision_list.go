package mediawiki

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/coordination"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

// metadataProperties is the rvprop value that requests everything but the text.
const metadataProperties = "ids|timestamp|user|comment|flags|size|sha1|slotsize|slotsha1|contentmodel"

// shortListDuration is the time that listing a short history takes, in addition to the round trip.
const shortListDuration = 15 * time.Millisecond

// RevisionList holds a page's revisions in chronological order, without their text.
type RevisionList struct {
	Title     string
	Revisions []wiki.Revision
}

// direction is the order in which a history is listed.
type direction int

const (
	forward direction = iota
	backward
)

func (d direction) getOpposite() direction { return backward - d }

// revisionLister collects a RevisionList. Each request needs the continuation token of the previous response, so the history cannot be
// split into ranges. It can be read concurrently from both ends, until the two directions meet.
type revisionLister struct {
	client         *Client
	pageID         int64
	reportProgress func(revisionCount int)
	isFinished     atomic.Bool

	mu    sync.Mutex
	title string
	// latestRevisionID is the page's latest revision according to the first response. A complete list must contain it.
	// Later responses may name an edit that was made after the listing started.
	latestRevisionID int64
	revisions        map[int64]wiki.Revision
	// lastEdits holds the last edit that was read in each direction.
	lastEdits [2]*wiki.Edit
}

// ListRevisions returns all revisions of the page pageID, or ErrPageNotFound if it does not exist. It never returns a partial list.
// It calls reportProgress after each response, never concurrently.
func (c *Client) ListRevisions(ctx context.Context, pageID int64, reportProgress func(revisionCount int)) (RevisionList, error) {
	lister := &revisionLister{client: c, pageID: pageID, reportProgress: reportProgress, revisions: map[int64]wiki.Revision{}}
	// Only a cancellation of ctx during this call cancels requestCtx. A request that is in flight when the other direction finishes
	// must keep its concurrency slot, because the wiki is still processing it.
	requestCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()

	results := make(chan error, 2)
	go func() { results <- lister.listInDirection(requestCtx, forward) }()
	go func() {
		if lister.waitToListBackward(ctx) {
			results <- lister.listInDirection(coordination.WithPriority(requestCtx, coordination.Bulk), backward)
		}
	}()
	return lister.finish(<-results)
}

// waitToListBackward blocks until the history has proved to be long and a concurrency slot is free. It returns false if the listing
// finishes first, or if the wiki has a rate limit, under which a second direction would only consume tokens.
func (l *revisionLister) waitToListBackward(ctx context.Context) bool {
	policy, load := l.client.policy, l.client.load
	if policy.minInterval != 0 {
		return false
	}
	for {
		pollInterval := load.getMinLatency()*5/4 + shortListDuration
		if clock.Sleep(ctx, pollInterval) != nil || l.isFinished.Load() {
			return false
		}
		if load.countActiveRequests() < policy.concurrency {
			return true
		}
	}
}

// finish stops the remaining direction, and returns the sorted list. err is the result of the direction that has ended first.
func (l *revisionLister) finish(err error) (RevisionList, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.isFinished.Store(true)
	if err != nil {
		return RevisionList{}, err
	}
	_, hasLatest := l.revisions[l.latestRevisionID]
	if len(l.revisions) == 0 || !hasLatest && l.latestRevisionID != 0 {
		return RevisionList{}, l.client.newInvalidResultError(errors.New("its list of revisions is incomplete"))
	}
	return RevisionList{Title: l.title, Revisions: slices.SortedFunc(maps.Values(l.revisions), compareRevisions)}, nil
}

func compareRevisions(a, b wiki.Revision) int { return a.Compare(b.Edit) }

// listInDirection requests revisions until the list is complete.
func (l *revisionLister) listInDirection(ctx context.Context, dir direction) error {
	baseParams := buildListParams(l.pageID, dir)
	params := baseParams
	seenTokens := map[string]bool{}
	bulkCtx := coordination.WithPriority(ctx, coordination.Bulk)
	for {
		page, result, err := l.client.queryPage(ctx, l.pageID, params)
		if err != nil {
			return err
		}
		token := result.Continue["rvcontinue"]
		if isComplete := l.addRevisions(dir, page, token); isComplete || token == "" {
			return nil
		}
		if seenTokens[token] {
			return l.client.newInvalidResultError(errRepeatedContinuation)
		}
		seenTokens[token] = true
		params = addContinuation(baseParams, result)
		ctx = bulkCtx // Only the first request has the caller's priority.
	}
}

// addRevisions records the revisions of a response with the continuation token, and reports whether the two directions have met.
func (l *revisionLister) addRevisions(dir direction, page apiPage, token string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.isFinished.Load() {
		return true
	}
	l.title = page.Title
	if l.latestRevisionID == 0 {
		l.latestRevisionID = page.LatestRevisionID
	}
	for _, listed := range page.Revisions {
		revision := listed.toRevision()
		l.revisions[revision.ID] = revision
		l.lastEdits[dir] = &revision.Edit
	}
	l.reportProgress(len(l.revisions))
	if l.lastEdits[forward] == nil || l.lastEdits[backward] == nil {
		return false
	}
	// A token ends with the ID of the next revision, which shows whether the two ranges are adjacent.
	isAdjacent := strings.HasSuffix(token, "|"+strconv.FormatInt(l.lastEdits[dir.getOpposite()].ID, 10))
	isOverlapping := l.lastEdits[forward].Compare(*l.lastEdits[backward]) >= 0
	return isAdjacent || isOverlapping
}

func buildListParams(pageID int64, dir direction) url.Values {
	order := "newer"
	if dir == backward {
		order = "older"
	}
	return url.Values{
		"pageids": {strconv.FormatInt(pageID, 10)}, "prop": {"info|revisions"}, "intestactions": {"read"}, "continue": {""},
		"rvprop": {metadataProperties}, "rvslots": {"*"}, "rvlimit": {"max"}, "rvdir": {order},
	}
}

// queryPage runs a query for one page, and returns an error unless the page exists and is readable.
func (c *Client) queryPage(ctx context.Context, pageID int64, params url.Values) (apiPage, apiResult, error) {
	result, err := c.query(ctx, params)
	if err != nil {
		return apiPage{}, apiResult{}, err
	}
	if len(result.Query.Pages) != 1 {
		return apiPage{}, apiResult{}, c.newInvalidResultError(errNoResult)
	}
	page := result.Query.Pages[0]
	if page.Missing {
		return apiPage{}, apiResult{}, fmt.Errorf("%w: %s has no page %d", ErrPageNotFound, c.apiURL.Host, pageID)
	}
	if page.isReadDenied() {
		return apiPage{}, apiResult{}, c.newPageDeniedError()
	}
	return page, result, nil
}
