package harness

import (
	"encoding/json/v2"
	"io"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"
)

// Service is a running "wikiflow serve" or "wikiflow worker" process.
type Service struct {
	*Process
	URL string
	// Token, if set, is sent as the bearer token of each request.
	Token string
	// ForwardedFor, if set, is sent as the X-Forwarded-For header of each request.
	ForwardedFor string
}

var serviceURLPattern = regexp.MustCompile(`(?:wikiflow is|metrics are) at (http://[\d.:]+)`)

// StartServiceAsync starts "wikiflow serve" on a free port, without waiting until it listens.
func (w *Wikiflow) StartServiceAsync(flags ...string) *Process {
	return w.Start(append([]string{"serve", "--listen", "127.0.0.1:0", "--temporal-ui-port", "0"}, flags...)...)
}

// StartService starts "wikiflow serve" on a free port, and waits until it listens.
func (w *Wikiflow) StartService(flags ...string) *Service {
	w.tb.Helper()
	return w.waitForURL(w.StartServiceAsync(flags...))
}

// StartWorker starts "wikiflow worker" with its metrics on a free port, and waits until it listens.
func (w *Wikiflow) StartWorker(flags ...string) *Service {
	w.tb.Helper()
	return w.waitForURL(w.Start(append([]string{"worker", "--listen", "127.0.0.1:0", "--temporal-ui-port", "0"}, flags...)...))
}

func (w *Wikiflow) waitForURL(p *Process) *Service {
	w.tb.Helper()
	s := &Service{Process: p}
	WaitUntil(w.tb, "the service listens", func() bool {
		require.NotContains(w.tb, s.Err.String(), "wikiflow: ")
		return serviceURLPattern.MatchString(s.Err.String())
	})
	s.URL = serviceURLPattern.FindStringSubmatch(s.Err.String())[1]
	return s
}

// Stop sends SIGINT to the process, and fails the test unless it exits with code 0.
func (p *Process) Stop() {
	p.tb.Helper()
	require.NoError(p.tb, p.Process.Signal(os.Interrupt))
	p.RequireSuccess()
}

// Kill sends SIGKILL to the process, and waits until it exits.
func (p *Process) Kill() {
	p.tb.Helper()
	require.NoError(p.tb, p.Process.Kill())
	p.WaitForExit()
}

// SendRequest sends body to a route such as "GET /healthz", and returns the response's status code and body.
func (s *Service) SendRequest(route, body string) (status int, responseBody string) {
	s.tb.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(s.tb.Context(), method, s.URL+path, strings.NewReader(body))
	require.NoError(s.tb, err)
	if s.Token != "" {
		request.Header.Set("Authorization", "Bearer "+s.Token)
	}
	if s.ForwardedFor != "" {
		request.Header.Set("X-Forwarded-For", s.ForwardedFor)
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.tb, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(s.tb, err)
	return response.StatusCode, string(text)
}

// Get returns the response body for path, and fails the test unless the status is 200.
func (s *Service) Get(path string) string {
	s.tb.Helper()
	status, responseBody := s.SendRequest("GET "+path, "")
	require.Equal(s.tb, http.StatusOK, status, responseBody)
	return responseBody
}

func (s *Service) parseResult(responseBody string) (result Result) {
	s.tb.Helper()
	require.NoError(s.tb, json.Unmarshal([]byte(responseBody), &result), responseBody)
	return result
}

// SubmitPage requests a mirror of pageURL, and fails the test unless the service accepts the request.
func (s *Service) SubmitPage(pageURL string) Result {
	s.tb.Helper()
	status, responseBody := s.SendRequest("POST /api/v1/mirrors", `{"url":`+strconv.Quote(pageURL)+`}`)
	require.Less(s.tb, status, http.StatusMultipleChoices, responseBody)
	return s.parseResult(responseBody)
}

// GetMirror returns the status of the mirror id.
func (s *Service) GetMirror(id string) Result { return s.parseResult(s.Get("/api/v1/mirrors/" + id)) }

// WaitForState waits until the mirror id is in state. If the mirror enters the state "failed" instead, the test fails
// immediately.
func (s *Service) WaitForState(id, state string) (m Result) {
	s.tb.Helper()
	WaitUntil(s.tb, id+" is "+state, func() bool {
		m = s.GetMirror(id)
		if state != "failed" {
			require.NotEqual(s.tb, "failed", m.State, m.Detail)
		}
		return m.State == state
	})
	return m
}
