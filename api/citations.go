package api

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"

	"github.com/gin-gonic/gin"

	citationcatalog "github.com/wikiflow/wikiflow/internal/citations/catalog"
	"github.com/wikiflow/wikiflow/internal/citations/cite"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

type citationSearch struct {
	Identifier string `form:"identifier" binding:"max=1000"`
	Page       string `form:"page"`
	Retracted  bool   `form:"retracted"`
	Limit      int    `form:"limit,default=50" binding:"min=1,max=500"`
	Offset     int    `form:"offset" binding:"min=0,max=100000"`
	Before     int64  `form:"before" binding:"min=0"`
	// After is the delta number after which a feed starts. If it is nil, the feed sends only new deltas.
	After *int64 `form:"after" binding:"omitempty,min=0"`
}

// citationHandler handles a request whose query withCitations has validated.
type citationHandler func(*gin.Context, citationSearch, citationcatalog.CitationFilter)

// withCitations parses the query parameters that the citation routes share, and responds with 400 if they are invalid.
func (h *handlers) withCitations(handle citationHandler) gin.HandlerFunc {
	return func(c *gin.Context) {
		search, ok := readQuery[citationSearch](c,
			"limit must be from 1 to 500, offset at most 100000, before and after a delta's number, and retracted true or false")
		if !ok {
			return
		}
		filter := citationcatalog.CitationFilter{IncludePrivate: isOperator(c), Retracted: search.Retracted}
		filter.Identifier, ok = cite.Parse(search.Identifier)
		if !ok && search.Identifier != "" {
			respondError(c, http.StatusBadRequest, "bad_request",
				"identifier must have a form such as 10.1038/nature14539, pmid:26017442 or isbn:978-0-13-054091-1, or be the URL of one")
			return
		}
		if search.Page != "" {
			pageURL, err := mediawiki.ParsePageURL(search.Page)
			if err == nil && len(pageURL.ListCandidatePages()) == 0 {
				err = errors.New("the URL must contain the page's title or its curid")
			}
			if err != nil {
				respondError(c, http.StatusBadRequest, "bad_request", "page: "+err.Error())
				return
			}
			if filter.Pages, err = h.findPages(c.Request.Context(), pageURL); err != nil {
				handleError(c, err)
				return
			}
		}
		handle(c, search, filter)
	}
}

// findPages resolves pageURL from the store. It does not query the wiki, because anonymous callers must not be able to
// consume the wiki's rate limit. The result is never nil, since a nil filter would match all pages.
func (h *handlers) findPages(ctx context.Context, pageURL mediawiki.PageURL) ([]wiki.PageKey, error) {
	keys := []wiki.PageKey{}
	for id, target := range pageURL.ListCandidatePages() {
		if target.PageID != 0 {
			keys = append(keys, wiki.PageKey{Wiki: id, PageID: target.PageID})
			continue
		}
		found, err := h.store.Citations.FindCitingPages(ctx, id, wiki.ListSpellings(target.Titles[0]))
		if err != nil {
			return nil, err
		}
		keys = append(keys, found...)
	}
	return keys, nil
}

// links contains the URLs of a cited work and of the citing page.
type links struct {
	URL     string `json:"url"`
	PageURL string `json:"page_url,omitempty"`
}

type citationView struct {
	citationcatalog.Citation
	links
}

type citationList struct {
	Citations []citationView `json:"citations"`
	More      bool           `json:"more"`
}

func (h *handlers) listCitations(c *gin.Context, search citationSearch, filter citationcatalog.CitationFilter) {
	if filter.Identifier.ID == "" && filter.Pages == nil && !filter.Retracted {
		respondError(c, http.StatusBadRequest, "bad_request", "one of the parameters identifier, page and retracted=true is required")
		return
	}
	found, err := h.store.Citations.ListCitations(c.Request.Context(), filter, search.Offset, search.Limit+1)
	list := citationList{Citations: []citationView{}, More: len(found) > search.Limit}
	for _, citation := range found[:min(len(found), search.Limit)] {
		list.Citations = append(list.Citations, citationView{citation, links{citation.Identifier.URL(), citation.PageKey.URL()}})
	}
	respondJSON(c, list, err)
}

type deltaView struct {
	citationcatalog.DeltaWithWork
	links
}

func newDeltaView(d citationcatalog.DeltaWithWork) deltaView {
	return deltaView{d, links{d.Identifier.URL(), d.PageKey.URL()}}
}

type deltaList struct {
	Deltas []deltaView `json:"deltas"`
	More   bool        `json:"more"`
}

func (h *handlers) listDeltas(c *gin.Context, search citationSearch, filter citationcatalog.CitationFilter) {
	found, err := h.store.Citations.ListDeltasBefore(c.Request.Context(), filter, cmp.Or(search.Before, math.MaxInt64), search.Limit+1)
	list := deltaList{Deltas: []deltaView{}, More: len(found) > search.Limit}
	for _, delta := range found[:min(len(found), search.Limit)] {
		list.Deltas = append(list.Deltas, newDeltaView(delta))
	}
	respondJSON(c, list, err)
}
