package api

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/gin-gonic/gin"
	"golang.org/x/time/rate"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/source"
	"github.com/wikiflow/wikiflow/internal/platform/db"
)

// intakeResponse is the body of an EventGate error response. EventBus requires both fields to be arrays, never null.
type intakeResponse struct {
	Invalid []intakeFailure `json:"invalid"`
	Error   []intakeFailure `json:"error"`
}

type intakeFailure struct {
	Status  string `json:"status"`
	Context struct {
		Message string `json:"message"`
	} `json:"context"`
	Event jsontext.Value `json:"event"`
}

func newIntakeFailures(status string, rejections ...source.Rejection) []intakeFailure {
	list := make([]intakeFailure, len(rejections))
	for i, rejection := range rejections {
		list[i].Status = status
		list[i].Context.Message = rejection.Cause.Error()
		list[i].Event = rejection.Event
	}
	return list
}

func rejectEvents(c *gin.Context, status int, err error) {
	c.JSON(status, intakeResponse{Invalid: newIntakeFailures("invalid"), Error: newIntakeFailures("error", source.Rejection{Cause: err})})
}

// rejectionLogInterval limits how often forbidden requests are logged.
const rejectionLogInterval = time.Minute

// NewIntake returns a handler that implements EventGate's protocol on every path.
func NewIntake(intake *source.Intake, secret config.Secret) http.Handler {
	router := newRouter()
	rejectionLog := rate.Sometimes{Interval: rejectionLogInterval}
	router.NoRoute(func(c *gin.Context) {
		if c.Request.Method != http.MethodPost {
			if c.Request.URL.Path == "/healthz" {
				c.String(http.StatusOK, "ok\n")
				return
			}
			rejectEvents(c, http.StatusMethodNotAllowed, errors.New("this is wikiflow's event intake, which accepts only POST"))
			return
		}
		if err := checkIntakeAccess(c.Request, secret); err != nil {
			rejectionLog.Do(func() { slog.Warn("the intake has rejected a sender", "from", c.RemoteIP(), "error", err) })
			rejectEvents(c, http.StatusForbidden, err)
			return
		}
		acceptEvents(c, intake)
	})
	return router
}

func acceptEvents(c *gin.Context, intake *source.Intake) {
	startedAt := time.Now()
	storedCount, invalid, err := intake.Accept(c.Request.Body, c.Request.ContentLength)
	if time.Since(startedAt) > time.Second {
		extendWriteDeadline(c.Writer)
	}
	response := intakeResponse{Invalid: newIntakeFailures("invalid", invalid...), Error: newIntakeFailures("error")}
	switch {
	case errors.Is(err, source.ErrTooLarge):
		slog.Warn("the intake has rejected a request", "from", c.RemoteIP(), "error", err)
		rejectEvents(c, http.StatusRequestEntityTooLarge, err)
	case err != nil && errors.As(err, new(source.BodyError)):
		rejectEvents(c, http.StatusBadRequest, fmt.Errorf("the body is truncated, or took more than %s to arrive", readTimeout))
	case db.IsDiskFull(err):
		slog.Error("the intake cannot store events", "error", err)
		rejectEvents(c, http.StatusServiceUnavailable, errors.New("the events cannot be stored, because wikiflow's disk is full"))
	case err != nil:
		slog.Error("the intake cannot store events", "error", err)
		rejectEvents(c, http.StatusInternalServerError, errors.New("the events cannot be stored; see wikiflow's log for the cause"))
	case len(invalid) > 0 && storedCount == 0:
		c.JSON(http.StatusBadRequest, response)
	case len(invalid) > 0:
		c.JSON(http.StatusMultiStatus, response)
	case c.Query("hasty") != "":
		c.Status(http.StatusAccepted) // Unlike EventGate, the intake stores the events before it responds to a hasty request.
	default:
		c.Status(http.StatusCreated)
	}
	c.Writer.WriteHeaderNow()
}
