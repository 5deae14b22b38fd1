package api

import (
	"errors"
	"net/http"
	"strconv"

	"github.com/gin-gonic/gin"

	"github.com/wikiflow/wikiflow/internal/events/event"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

func (h *handlers) getStatus(c *gin.Context) {
	status, err := h.pipeline.GetStatus(c.Request.Context())
	respondJSON(c, status, err)
}

func (h *handlers) setRulePaused(paused bool) gin.HandlerFunc {
	return func(c *gin.Context) {
		if err := h.pipeline.SetPaused(c.Request.Context(), c.Param("name"), paused); err != nil {
			handleError(c, err)
			return
		}
		h.getStatus(c)
	}
}

type parkedSearch struct {
	Rule  string `form:"rule"`
	After int64  `form:"after"`
	Limit int    `form:"limit,default=50" binding:"min=1,max=200"`
}

type parkedList struct {
	Parked []event.Deferred `json:"parked"`
	More   bool             `json:"more"`
}

func (h *handlers) listParkedEvents(c *gin.Context) {
	search, ok := readQuery[parkedSearch](c, "limit must be from 1 to 200, and after must be an event ID")
	if !ok {
		return
	}
	found, err := h.store.Journal.ListParked(c.Request.Context(), journal.ParkedFilter{Rule: search.Rule}, search.After, search.Limit+1)
	list := parkedList{Parked: []event.Deferred{}, More: len(found) > search.Limit}
	list.Parked = append(list.Parked, found[:min(len(found), search.Limit)]...)
	respondJSON(c, list, err)
}

// getParkedEvent responds with the raw bytes of a dead-lettered event, which are not necessarily JSON.
func (h *handlers) getParkedEvent(c *gin.Context) {
	number, _ := strconv.ParseInt(c.Param("id"), 10, 64) // An invalid ID parses as zero, which matches no event.
	deferred, err := h.store.Journal.GetDeferredEvent(c.Request.Context(), number)
	switch {
	case errors.Is(err, db.ErrNotFound), err == nil && !deferred.Parked:
		respondError(c, http.StatusNotFound, "not_found", "no dead-lettered event has this ID")
	case err != nil:
		handleError(c, err)
	default:
		c.Data(http.StatusOK, "application/octet-stream", deferred.Data)
	}
}

type parkedSelection struct {
	IDs  []int64 `json:"ids"`
	Rule string  `json:"rule"`
	All  bool    `json:"all"`
}

type countResponse struct {
	Count int64 `json:"count"`
}

func (h *handlers) applyToParkedEvents(action journal.ParkedAction) gin.HandlerFunc {
	return func(c *gin.Context) {
		const example = `{"ids": [1, 2]}, {"rule": "jobs"} or {"all": true}`
		selection, ok := readBody[parkedSelection](c, example)
		if !ok {
			return
		}
		if len(selection.IDs) == 0 && selection.Rule == "" && !selection.All {
			respondError(c, http.StatusBadRequest, "bad_request", "the body must select events, like "+example)
			return
		}
		count, err := action(h.store.Journal, c.Request.Context(), journal.ParkedFilter{Rule: selection.Rule, Numbers: selection.IDs})
		respondJSON(c, countResponse{count}, err)
	}
}
