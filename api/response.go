package api

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/git/forge"
	"github.com/wikiflow/wikiflow/internal/git/repo"
	"github.com/wikiflow/wikiflow/internal/history"
	"github.com/wikiflow/wikiflow/internal/mediawiki"
	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/mirror/service"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// errorResponse is the body of every error response of the JSON API.
type errorResponse struct {
	Code  string `json:"code"`
	Error string `json:"error"`
}

func respondError(c *gin.Context, status int, code, message string) {
	c.AbortWithStatusJSON(status, errorResponse{code, message})
}

// respondRetryAfter sends an error response with a Retry-After header, which is delay rounded up to whole seconds.
func respondRetryAfter(c *gin.Context, status int, code, reason string, delay time.Duration) {
	seconds := int((delay + time.Second - 1) / time.Second)
	c.Header("Retry-After", strconv.Itoa(seconds))
	respondError(c, status, code, fmt.Sprintf("%s; try again in %d s", reason, seconds))
}

// storageRetryDelay is the Retry-After value for a full disk or a damaged repository.
const storageRetryDelay = time.Minute

// handleError sends the error response that corresponds to err. Only the operator receives the message of an internal
// error.
func handleError(c *gin.Context, err error) {
	retryAfter, isRetryAfter := errors.AsType[*service.RetryAfterError](err)
	rateLimit, isRateLimit := errors.AsType[*forge.RateLimitError](err)
	_, isPageError := errors.AsType[service.PageError](err)
	_, isDamage := errors.AsType[*repo.DamageError](err)
	switch {
	case isRetryAfter && retryAfter.IsThrottled:
		respondRetryAfter(c, http.StatusTooManyRequests, "throttled", retryAfter.Reason, retryAfter.Delay)
	case isRetryAfter:
		respondRetryAfter(c, http.StatusServiceUnavailable, "busy", retryAfter.Reason, retryAfter.Delay)
	case isRateLimit:
		respondRetryAfter(c, http.StatusServiceUnavailable, "busy", rateLimit.Host+"'s rate limit is reached", rateLimit.RetryAfter)
	case db.IsDiskFull(err):
		respondRetryAfter(c, http.StatusServiceUnavailable, "busy",
			"the service's disk is full, so the request was not stored", storageRetryDelay)
	case isDamage:
		_ = c.Error(err) // repairAfterRequest reads this error.
		respondRetryAfter(c, http.StatusServiceUnavailable, "busy",
			"the mirror's repository is damaged and has to be rebuilt", storageRetryDelay)
	case errors.Is(err, mediawiki.ErrHostNotAllowed):
		respondError(c, http.StatusForbidden, "not_allowed",
			err.Error()+"; to mirror a page of another wiki, run wikiflow mirror on your own machine")
	case errors.Is(err, mediawiki.ErrPrivate) && !isOperator(c):
		respondError(c, http.StatusForbidden, "private", "this page requires a login, and the service mirrors only public pages")
	case errors.Is(err, catalog.ErrBlocked):
		respondError(c, http.StatusForbidden, "blocked", err.Error())
	case errors.Is(err, mediawiki.ErrPageNotFound):
		respondError(c, http.StatusNotFound, "no_page", err.Error()+"; check the spelling, or copy the URL from your browser")
	case mediawiki.IsUnavailable(err):
		respondError(c, http.StatusBadGateway, "wiki_unavailable", err.Error()+"; try again later")
	case errors.Is(err, app.ErrRuleNotConfigured), errors.Is(err, history.ErrNoRevision), errors.Is(err, history.ErrNoText):
		respondError(c, http.StatusNotFound, "not_found", err.Error())
	case isPageError, errors.Is(err, mirror.ErrNoForge), errors.Is(err, forge.ErrUnrelatedRepository):
		respondError(c, http.StatusBadRequest, "bad_request", err.Error())
	case isOperator(c):
		respondError(c, http.StatusInternalServerError, "internal", err.Error())
	default:
		if c.Request.Context().Err() == nil {
			slog.Error("request failed", "route", c.FullPath(), "error", err)
		}
		respondError(c, http.StatusInternalServerError, "internal", "internal error; see the service's log for the cause")
	}
}

// respondJSON sends body with status 200, or an error response if err is not nil.
func respondJSON[T any](c *gin.Context, body T, err error) {
	if err != nil {
		handleError(c, err)
		return
	}
	c.JSON(http.StatusOK, body)
}

// readBody decodes the JSON request body. If that fails, it sends an error response that shows example, and ok is
// false.
func readBody[T any](c *gin.Context, example string) (body T, ok bool) {
	reader := http.MaxBytesReader(c.Writer, c.Request.Body, maxBodyBytes)
	decoder := jsontext.NewDecoder(reader, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	err := json.UnmarshalDecode(decoder, &body, json.RejectUnknownMembers(true), json.MatchCaseInsensitiveNames(true))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		respondError(c, http.StatusRequestEntityTooLarge, "bad_request", fmt.Sprintf("the body is larger than %d KiB", maxBodyBytes>>10))
	} else if err != nil {
		respondError(c, http.StatusBadRequest, "bad_request", fmt.Sprintf("the body must be JSON like %s (%.100v)", example, err))
	}
	return body, err == nil
}

// readQuery binds the query parameters. If they are invalid, it responds with 400 and errorMessage, and ok is false.
func readQuery[T any](c *gin.Context, errorMessage string) (query T, ok bool) {
	if c.ShouldBindQuery(&query) != nil {
		respondError(c, http.StatusBadRequest, "bad_request", errorMessage)
		return query, false
	}
	return query, true
}
