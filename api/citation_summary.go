package api

import (
	"context"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	citationcatalog "github.com/wikiflow/wikiflow/internal/citations/catalog"
)

// maxTopIdentifiers is the length of a summary's most_added list.
const maxTopIdentifiers = 10

// period is a time range that ends now, divided into buckets of equal duration.
type period struct {
	bucketDuration time.Duration
	bucketCount    int
	// publicSummary is for anonymous callers. operatorSummary also includes private wikis.
	publicSummary, operatorSummary resultCache[summary]
}

func newPeriods() map[string]*period {
	return map[string]*period{
		"hour":  {bucketDuration: time.Minute, bucketCount: 60},
		"day":   {bucketDuration: 30 * time.Minute, bucketCount: 48},
		"month": {bucketDuration: 24 * time.Hour, bucketCount: 30},
	}
}

type summary struct {
	Series    []citationcatalog.DeltaCount `json:"series"`
	MostAdded []topIdentifierView          `json:"most_added"`
}

type topIdentifierView struct {
	citationcatalog.TopIdentifier
	links
}

func (h *handlers) getSummary(c *gin.Context) {
	p := h.periods[c.DefaultQuery("period", "day")]
	if p == nil {
		respondError(c, http.StatusBadRequest, "bad_request", "period must be hour, day or month")
		return
	}
	includePrivate := isOperator(c)
	cache := &p.publicSummary
	if includePrivate {
		cache = &p.operatorSummary
	}
	version, err := h.store.Citations.GetVisibilityVersion(c.Request.Context())
	if err != nil {
		handleError(c, err)
		return
	}
	s, err := cache.getOrCompute(c.Request.Context(), version, time.Second, func(ctx context.Context) (summary, error) {
		return p.computeSummary(ctx, h.store.Citations, includePrivate)
	})
	respondJSON(c, s, err)
}

func (p *period) computeSummary(ctx context.Context, citations *citationcatalog.Catalog, includePrivate bool) (summary, error) {
	start := time.Now().UTC().Truncate(p.bucketDuration).Add(-time.Duration(p.bucketCount-1) * p.bucketDuration)
	s := summary{Series: make([]citationcatalog.DeltaCount, p.bucketCount), MostAdded: []topIdentifierView{}}
	for i := range s.Series {
		s.Series[i].Time = start.Add(time.Duration(i) * p.bucketDuration)
	}
	counts, err := citations.CountDeltas(ctx, includePrivate, start, p.bucketDuration)
	if err != nil {
		return s, err
	}
	for _, count := range counts {
		// A wiki's clock can be ahead, so count future deltas in the last bucket.
		bucket := &s.Series[min(int(count.Time.Sub(start)/p.bucketDuration), p.bucketCount-1)]
		bucket.Added += count.Added
		bucket.Removed += count.Removed
	}
	topIdentifiers, err := citations.ListTopIdentifiers(ctx, includePrivate, start, maxTopIdentifiers)
	for _, identifier := range topIdentifiers {
		s.MostAdded = append(s.MostAdded, topIdentifierView{identifier, links{URL: identifier.URL()}})
	}
	return s, err
}
