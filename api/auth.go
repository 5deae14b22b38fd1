package api

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/gin-gonic/gin"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
)

// authenticator identifies the caller of a request, and the public URL through which the caller reached the service.
type authenticator struct {
	settings       config.Server
	trustedProxies []netip.Prefix
}

func newAuthenticator(settings config.Server) authenticator {
	a := authenticator{settings: settings}
	for _, proxy := range settings.TrustedProxies {
		network, _ := config.ParseNetwork(proxy) // The configuration has already been validated.
		a.trustedProxies = append(a.trustedProxies, network)
	}
	return a
}

// hasToken reports whether r has the operator's token, either as a bearer token or, as git sends it, as the basic
// authentication password of any user.
func (a authenticator) hasToken(r *http.Request) bool {
	_, token, isBasicAuth := r.BasicAuth()
	if !isBasicAuth {
		token = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	}
	return a.settings.Token.Equals(token)
}

const operatorKey = "operator"

// authenticate marks a request that has the operator's token. It rejects an incorrect token, which would otherwise
// produce a misleading 404 for private mirrors.
func (a authenticator) authenticate(c *gin.Context) {
	if !strings.HasPrefix(c.GetHeader("Authorization"), "Bearer ") {
		return // Other schemes can be the credentials of a reverse proxy.
	}
	if !a.hasToken(c.Request) {
		respondUnauthorized(c, "the token does not match server.token in the service's configuration")
		return
	}
	c.Set(operatorKey, true)
}

func isOperator(c *gin.Context) bool { return c.GetBool(operatorKey) }

// requireOperator is middleware that rejects anonymous callers and logs the operator's state-changing requests.
func requireOperator(c *gin.Context) {
	if !isOperator(c) {
		respondUnauthorized(c, "this route requires the operator's token in the header Authorization: Bearer TOKEN")
		return
	}
	c.Next()
	if c.Request.Method != http.MethodGet {
		slog.Info("operator request", "method", c.Request.Method, "path", c.Request.URL.RequestURI(), "status", c.Writer.Status())
	}
}

func respondUnauthorized(c *gin.Context, message string) {
	c.Header("WWW-Authenticate", "Bearer")
	respondError(c, http.StatusUnauthorized, "unauthorized", message)
}

func getCaller(c *gin.Context) service.Caller {
	address, _ := netip.ParseAddr(c.ClientIP()) // Callers without an IP address share one rate limit.
	return service.Caller{Address: address, IsOperator: isOperator(c)}
}

// getBaseURL returns the service's public URL: server.url if it is configured, and otherwise the URL that the caller
// used.
func (a authenticator) getBaseURL(c *gin.Context) string {
	if a.settings.URL != "" {
		return a.settings.URL
	}
	scheme, host := "http", c.Request.Host
	peer, _ := netip.ParseAddr(c.RemoteIP())
	if slices.ContainsFunc(a.trustedProxies, func(proxy netip.Prefix) bool { return proxy.Contains(peer) }) {
		host = cmp.Or(c.GetHeader("X-Forwarded-Host"), host)
		if c.GetHeader("X-Forwarded-Proto") == "https" {
			scheme = "https"
		}
	}
	return scheme + "://" + host
}

func (a authenticator) isAllowedOrigin(c *gin.Context, origin string) bool {
	return slices.Contains(a.settings.CORSOrigins, origin) || strings.HasPrefix(a.getBaseURL(c)+"/", origin+"/") ||
		c.GetHeader("Sec-Fetch-Site") == "same-origin" // This covers a reverse proxy that rewrites the Host header.
}
