// Package api implements the service's HTTP endpoints: the JSON API, git clones, the web pages, the health probes and
// the event intake. openapi.yaml specifies the JSON API. Start with [New], which lists the routes.
package api

import (
	_ "embed"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gin-contrib/cors"
	"github.com/gin-gonic/gin"

	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/history"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
	"github.com/wikiflow/wikiflow/internal/script"
	"github.com/wikiflow/wikiflow/web"
)

// OpenAPIDocument is the OpenAPI specification of the routes.
//
//go:embed openapi.yaml
var OpenAPIDocument []byte

// maxBodyBytes limits the size of a JSON request body.
const maxBodyBytes = 16 << 10

type handlers struct {
	*service.Service
	authenticator
	histories *history.Loader
	pipeline  *app.Pipeline
	store     *app.Store
	version   string
	gitLimits *gitLimits
	// feedSlots and historyReadSlots are semaphores that limit concurrent requests.
	feedSlots, historyReadSlots chan struct{}
	periods                     map[string]*period
	lastDeltaNumber             resultCache[int64]
}

// New returns the HTTP handler of wikiflow serve.
func New(s *service.Service, histories *history.Loader, pipeline *app.Pipeline, version string) (*gin.Engine, error) {
	settings := s.Config.Server
	h := &handlers{
		Service:          s,
		authenticator:    newAuthenticator(settings),
		histories:        histories,
		pipeline:         pipeline,
		store:            pipeline.GetStore(),
		version:          version,
		gitLimits:        newGitLimits(),
		feedSlots:        make(chan struct{}, maxConcurrentFeeds),
		historyReadSlots: make(chan struct{}, maxConcurrentHistoryReads),
		periods:          newPeriods(),
	}
	router := NewProbes(s)
	router.RemoteIPHeaders = []string{"X-Forwarded-For"}
	if err := router.SetTrustedProxies(settings.TrustedProxies); err != nil {
		return nil, err
	}
	// The CORS middleware also prevents cross-site request forgery, because it rejects requests from other origins.
	router.Use(cors.New(cors.Config{
		AllowOriginWithContextFunc: h.isAllowedOrigin,
		AllowMethods:               []string{http.MethodGet, http.MethodPost, http.MethodDelete},
		AllowHeaders:               []string{"Content-Type", "Authorization", "Last-Event-ID"},
		ExposeHeaders:              []string{"Retry-After"},
		MaxAge:                     time.Hour,
	}))

	v1 := router.Group("/api/v1", h.authenticate)
	v1.GET("/openapi.yaml", func(c *gin.Context) { c.Data(http.StatusOK, "application/yaml", OpenAPIDocument) })
	v1.GET("/service", h.getServiceInfo)
	v1.POST("/mirrors", h.submitMirror)
	v1.GET("/mirrors", h.listMirrors)
	v1.GET("/mirrors/:id", h.withMirror(h.getMirror))
	v1.GET("/mirrors/:id/history", withHistory(h, "", readOverview))
	v1.GET("/mirrors/:id/revisions", withHistory(h, invalidRevisionsQueryMessage, readRevisions))
	v1.GET("/mirrors/:id/diff", withHistory(h, "", readDiff))
	v1.GET("/mirrors/:id/blame", withHistory(h, "", readBlame))
	v1.GET("/citations", h.withCitations(h.listCitations))
	v1.GET("/citations/deltas", h.withCitations(h.listDeltas))
	v1.GET("/citations/feed", h.withCitations(h.serveFeed))
	v1.GET("/citations/summary", h.getSummary)
	operator := v1.Group("", requireOperator)
	operator.DELETE("/mirrors/:id", h.withMirror(h.removeMirror))
	operator.POST("/mirrors/:id/cancel", h.withMirror(h.cancelMirror))
	operator.POST("/mirrors/:id/publish", h.withMirror(h.setMirrorPublished(true)))
	operator.POST("/mirrors/:id/unpublish", h.withMirror(h.setMirrorPublished(false)))
	operator.GET("/status", h.getStatus)
	operator.POST("/rules/:name/pause", h.setRulePaused(true))
	operator.POST("/rules/:name/resume", h.setRulePaused(false))
	operator.GET("/parked", h.listParkedEvents)
	operator.GET("/parked/:id", h.getParkedEvent)
	operator.POST("/parked/retry", h.applyToParkedEvents((*journal.Journal).RetryParked))
	operator.POST("/parked/drop", h.applyToParkedEvents((*journal.Journal).DropParked))

	// Git never requests the clone URL itself, so redirect the browser to the mirror's page.
	router.GET("/git/:repository", func(c *gin.Context) {
		c.Redirect(http.StatusFound, h.getBaseURL(c)+"/#/mirrors/"+url.PathEscape(strings.TrimSuffix(c.Param("repository"), ".git")))
	})
	router.GET("/git/:repository/info/refs", h.serveGit)
	router.POST("/git/:repository/git-upload-pack", h.serveGit)

	if pipeline.ScriptEndpoint != nil {
		router.Any(script.Prefix+"/*path", func(c *gin.Context) { pipeline.ScriptEndpoint.Serve(c.Writer, c.Request, c.ClientIP()) })
	}

	router.NoRoute(func(c *gin.Context) {
		if !web.Serve(c.Writer, c.Request) {
			respondError(c, http.StatusNotFound, "not_found", "no such route; /api/v1/openapi.yaml lists the routes")
		}
	})
	return router, nil
}

func newRouter() *gin.Engine {
	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.HandleMethodNotAllowed = true
	router.NoMethod(func(c *gin.Context) {
		respondError(c, http.StatusMethodNotAllowed, "bad_request", "this route does not support the method "+c.Request.Method)
	})
	router.Use(func(c *gin.Context) {
		c.Header("X-Content-Type-Options", "nosniff")
		c.Header("Cache-Control", "no-store")
	})
	return router
}
