package api

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// findClonableMirror returns the mirror that the path names, if the client may clone it. Otherwise it sends an error
// response, and ok is false.
func (h *handlers) findClonableMirror(c *gin.Context) (_ catalog.Mirror, ok bool) {
	m, err := h.store.Mirrors.FindMirrorByName(c.Request.Context(), strings.TrimSuffix(c.Param("repository"), ".git"))
	hasOperatorToken := h.hasToken(c.Request)
	mayClone := m.Commits > 0 && (m.IsPublic() || hasOperatorToken)
	isAnonymous := c.GetHeader("Authorization") == ""
	switch {
	case err != nil && !errors.Is(err, db.ErrNotFound):
		handleError(c, err)
	case mayClone && !h.Manager.HasLocalCopy(m):
		remoteURL := cmp.Or(m.Remote.CloneURL, "the remote, once it is pushed")
		c.String(http.StatusNotFound, "The mirror is not on this node; clone it from %s\n", remoteURL)
	case mayClone:
		return m, true
	case m.IsDiscoverable() && m.State == catalog.Withdrawn && isAnonymous:
		c.String(http.StatusGone, "The mirror is withdrawn: %s.\n", m.Detail)
	case m.IsDiscoverable() && m.State != catalog.Withdrawn && m.IsWithheld() && isAnonymous:
		c.String(http.StatusServiceUnavailable, "The mirror is %s.\n", withheldDetail)
	case m.IsDiscoverable() && m.Commits == 0:
		c.String(http.StatusNotFound, "The mirror has no commits yet.\n")
	case hasOperatorToken || h.settings.Token == "":
		c.String(http.StatusNotFound, "There is no such mirror.\n")
	default:
		// Git sends credentials only after a 401 response.
		c.Header("WWW-Authenticate", `Basic realm="wikiflow"`)
		c.String(http.StatusUnauthorized, "There is no such public mirror. For a private one, the password is the operator's token.\n")
	}
	return m, false
}
