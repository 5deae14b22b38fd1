package api

import (
	"context"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/wikiflow/wikiflow/internal/mirror/service"
)

const readinessTimeout = 3 * time.Second

// NewProbes returns a handler that serves only the liveness, readiness and metrics endpoints.
func NewProbes(s *service.Service) *gin.Engine {
	router := newRouter()
	router.Use(repairAfterRequest(s.Manager))
	router.GET("/healthz", func(c *gin.Context) { c.String(http.StatusOK, "ok\n") })
	router.GET("/readyz", func(c *gin.Context) {
		ctx, cancel := context.WithTimeout(c.Request.Context(), readinessTimeout)
		defer cancel()
		if err := s.CheckReadiness(ctx); err != nil {
			c.String(http.StatusServiceUnavailable, "%v\n", err)
			return
		}
		c.String(http.StatusOK, "ok\n")
	})
	router.GET("/metrics", gin.WrapH(promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 4})))
	return router
}
