package api

import (
	"errors"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/wiki"
)

const (
	withheldDetail     = "unavailable until a sync has erased what its wiki has hidden or deleted"
	withheldRetryDelay = 10 * time.Second
)

// mirrorStatus is the Mirror schema in openapi.yaml.
type mirrorStatus struct {
	ID       string        `json:"id"`
	State    catalog.State `json:"state"`
	RepoURL  string        `json:"repo_url"`
	CloneURL string        `json:"clone_url"`
	Exists   bool          `json:"exists"`
	Private  bool          `json:"private"`
	Imported bool          `json:"imported,omitzero"`
	wiki.PageKey
	Title          string    `json:"title"`
	PageURL        string    `json:"page_url"`
	Done           int       `json:"done"`
	Total          int       `json:"total"`
	Commits        int       `json:"commits"`
	Head           string    `json:"head,omitempty"`
	Detail         string    `json:"detail,omitempty"`
	UpdatedAt      time.Time `json:"updated_at"`
	RedirectedFrom string    `json:"redirected_from,omitempty"`
}

func (h *handlers) newMirrorStatus(c *gin.Context, m catalog.Mirror) mirrorStatus {
	base := h.getBaseURL(c)
	status := mirrorStatus{
		ID:        m.Name,
		State:     m.State,
		RepoURL:   base + "/#/mirrors/" + m.Name,
		CloneURL:  base + "/git/" + m.Name + ".git",
		Exists:    m.Commits > 0,
		Private:   !m.IsDiscoverable() || m.Commits > 0 && !m.IsPublic(),
		PageKey:   m.PageKey,
		Title:     m.Title,
		PageURL:   m.URL(),
		Done:      m.Done,
		Total:     m.Total,
		Commits:   m.Commits,
		Head:      m.Head,
		Detail:    m.Detail,
		UpdatedAt: m.UpdatedAt,
	}
	switch m.State {
	case catalog.Imported:
		status.State = catalog.Current
		status.Imported = true
		status.Done, status.Total = m.Commits, m.Commits
		status.Detail = "it has been imported from an export, and not compared with the wiki"
	case catalog.Queued:
		status.Done, status.Total = 0, 0 // The stored counts belong to the previous sync.
	}
	if m.IsWithheld() && m.State == catalog.Current {
		// Clients assume that a current mirror can be cloned, and the service is about to queue this mirror's sync.
		status.State = catalog.Queued
	}
	if m.IsWithheld() && status.Detail == "" {
		status.Detail = "it is " + withheldDetail
	}
	if remote, ok := h.GetRemote(m); ok {
		status.RepoURL, status.CloneURL = remote.WebURL, remote.CloneURL
		status.Exists = remote.Head != ""
	}
	if !m.IsPublic() && !isOperator(c) {
		status.Exists = false
		status.Commits = 0
		status.Head = ""
	}
	return status
}

type submitRequest struct {
	URL      string `json:"url"`
	NoFollow bool   `json:"no_follow"`
}

func (h *handlers) submitMirror(c *gin.Context) {
	body, ok := readBody[submitRequest](c, `{"url": "https://en.wikipedia.org/wiki/Finch"}`)
	if !ok {
		return
	}
	m, redirectedFrom, err := h.Submit(c.Request.Context(), getCaller(c), body.URL, !body.NoFollow)
	if err != nil {
		handleError(c, err)
		return
	}
	status := h.newMirrorStatus(c, m)
	status.RedirectedFrom = redirectedFrom
	code := http.StatusAccepted
	if status.State == catalog.Current {
		code = http.StatusOK
	}
	c.Header("Location", h.getBaseURL(c)+"/api/v1/mirrors/"+m.Name)
	c.JSON(code, status)
}

type mirrorSearch struct {
	Text   string `form:"q" binding:"max=300"`
	Offset int    `form:"offset" binding:"min=0"`
	Limit  int    `form:"limit,default=50" binding:"min=1,max=200"`
}

type mirrorList struct {
	Mirrors []mirrorStatus `json:"mirrors"`
	More    bool           `json:"more"`
}

func (h *handlers) listMirrors(c *gin.Context) {
	search, ok := readQuery[mirrorSearch](c, "limit must be from 1 to 200, offset from 0, and q at most 300 characters")
	if !ok {
		return
	}
	query := catalog.SearchQuery{Text: search.Text, IncludeUndiscoverable: isOperator(c), Offset: search.Offset, Limit: search.Limit + 1}
	found, err := h.store.Mirrors.SearchMirrors(c.Request.Context(), query)
	if err != nil {
		handleError(c, err)
		return
	}
	list := mirrorList{Mirrors: []mirrorStatus{}, More: len(found) > search.Limit}
	for _, m := range found[:min(len(found), search.Limit)] {
		list.Mirrors = append(list.Mirrors, h.newMirrorStatus(c, m))
	}
	c.JSON(http.StatusOK, list)
}

// withMirror looks up the mirror that the path names and passes it to next. For anonymous callers, a private mirror is
// indistinguishable from a missing one.
func (h *handlers) withMirror(next func(*gin.Context, catalog.Mirror)) gin.HandlerFunc {
	return func(c *gin.Context) {
		m, err := h.store.Mirrors.FindMirrorByName(c.Request.Context(), c.Param("id"))
		switch {
		case errors.Is(err, db.ErrNotFound), err == nil && !m.IsDiscoverable() && !isOperator(c):
			respondError(c, http.StatusNotFound, "not_found", "there is no such mirror; submit the page's URL to create one")
		case err != nil:
			handleError(c, err)
		default:
			next(c, m)
		}
	}
}

func (h *handlers) getMirror(c *gin.Context, m catalog.Mirror) {
	c.JSON(http.StatusOK, h.newMirrorStatus(c, m))
}

// respondWithUpdatedMirror reloads the mirror after an action and responds with it, or with the action's error.
func (h *handlers) respondWithUpdatedMirror(c *gin.Context, err error) {
	if err != nil {
		handleError(c, err)
		return
	}
	h.withMirror(h.getMirror)(c)
}

func (h *handlers) cancelMirror(c *gin.Context, m catalog.Mirror) {
	_, err := h.Cancel(c.Request.Context(), m)
	h.respondWithUpdatedMirror(c, err)
}

func (h *handlers) setMirrorPublished(published bool) func(*gin.Context, catalog.Mirror) {
	return func(c *gin.Context, m catalog.Mirror) {
		h.respondWithUpdatedMirror(c, h.Publish(c.Request.Context(), m, published))
	}
}

type removeQuery struct {
	Forge bool `form:"forge"`
	Block bool `form:"block"`
}

func (h *handlers) removeMirror(c *gin.Context, m catalog.Mirror) {
	query, ok := readQuery[removeQuery](c, "forge and block must be true or false")
	if !ok {
		return
	}
	if err := h.Remove(c.Request.Context(), m, mirror.RemoveOptions(query)); err != nil {
		handleError(c, err)
		return
	}
	c.Status(http.StatusNoContent)
}

type serviceInfo struct {
	Version   string   `json:"version"`
	Operator  bool     `json:"operator"`
	Wikis     []string `json:"wikis"`
	Examples  []string `json:"examples"`
	Citations bool     `json:"citations"`
}

func (h *handlers) getServiceInfo(c *gin.Context) {
	info := serviceInfo{
		Version:   h.version,
		Operator:  isOperator(c),
		Wikis:     []string{},
		Examples:  append([]string{}, h.Config.Server.Examples...),
		Citations: h.Config.TracksCitations(),
	}
	for _, entry := range h.Config.Wikis {
		if entry.HasCredentials() && !info.Operator {
			continue // The host name of a private wiki can itself be confidential.
		}
		if site, err := wiki.ParseURL(entry.URL); err == nil && !wiki.IsWikimedia(site.Hostname()) {
			info.Wikis = append(info.Wikis, site.Host)
		}
	}
	c.JSON(http.StatusOK, info)
}
