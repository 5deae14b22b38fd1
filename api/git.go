package api

import (
	"bytes"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/gin-gonic/gin"
)

// serveGit serves git clone and git fetch through git http-backend. Its error responses are plain text, which git
// prints.
func (h *handlers) serveGit(c *gin.Context) {
	path := "/git-upload-pack"
	if c.Request.Method == http.MethodGet {
		path = "/info/refs"
		if c.Query("service") != "git-upload-pack" {
			c.String(http.StatusForbidden, "Mirrors are read-only, and are served only through git's smart protocol.\n")
			return
		}
	}
	if _, ok := h.findClonableMirror(c); !ok {
		return
	}
	gitPath, err := exec.LookPath("git")
	if err != nil {
		c.String(http.StatusInternalServerError, "git is not installed on the service's machine.\n")
		return
	}
	releaseClient, err := h.gitLimits.acquireClientSlot(c.Request.Context(), getCaller(c).Address)
	if err != nil {
		rejectGitRequest(c, err)
		return
	}
	defer releaseClient()
	body, releaseBody, err := h.gitLimits.readBody(c.Writer, c.Request)
	if err != nil {
		rejectGitRequest(c, err)
		return
	}
	defer releaseBody()
	releaseProcess, err := acquireSlot(c.Request.Context(), h.gitLimits.processes, errGitBusy)
	if err != nil {
		rejectGitRequest(c, err)
		return
	}
	defer releaseProcess()
	// The mirror may have become private while the request waited or sent its body.
	m, ok := h.findClonableMirror(c)
	if !ok {
		return
	}

	repository := h.Dir.GetRepoPath(m.PageKey)
	request := newBackendRequest(c.Request, "/"+filepath.Base(repository)+path, body)
	newGitBackend(gitPath, filepath.Dir(repository)).ServeHTTP(streamingWriter{c.Writer}, request)
}

// newBackendRequest returns a copy of original with only the query and the headers that the git protocol requires.
func newBackendRequest(original *http.Request, path string, body []byte) *http.Request {
	request := original.Clone(original.Context())
	request.URL.Path = path
	request.URL.RawQuery = "service=git-upload-pack"
	request.Body = io.NopCloser(bytes.NewReader(body))
	request.ContentLength = int64(len(body))
	request.TransferEncoding = nil
	request.Header = http.Header{}
	for _, name := range []string{"Content-Type", "Git-Protocol"} {
		request.Header.Set(name, original.Header.Get(name))
	}
	return request
}

// newGitBackend returns a handler that runs git http-backend for the repositories in directory.
func newGitBackend(gitPath, directory string) *cgi.Handler {
	return &cgi.Handler{
		Path:   gitPath,
		Dir:    directory,
		Args:   []string{"-c", "uploadpack.hideRefs=refs/drafts", "-c", "uploadpack.allowFilter=true", "http-backend"},
		Env:    []string{"GIT_PROJECT_ROOT=" + directory, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_GLOBAL=" + os.DevNull},
		Stderr: io.Discard,
		Logger: slog.NewLogLogger(slog.Default().Handler(), slog.LevelDebug),
	}
}

func rejectGitRequest(c *gin.Context, err error) {
	status := http.StatusBadRequest
	switch {
	case errors.Is(err, errClientLimit):
		status = http.StatusTooManyRequests
		c.Header("Retry-After", "60")
	case errors.Is(err, errGitBusy):
		status = http.StatusServiceUnavailable
		c.Header("Retry-After", "60")
	case errors.Is(err, errGitBodySize):
		status = http.StatusRequestEntityTooLarge
	}
	// Otherwise the server would wait for the rest of the body before it sends the response.
	c.Header("Connection", "close")
	extendWriteDeadline(c.Writer)
	c.String(status, "The request is rejected: %v.\n", err)
}

// streamingWriter flushes each write and extends the write deadline, so that a response times out only if it stalls.
type streamingWriter struct{ gin.ResponseWriter }

func (w streamingWriter) Write(p []byte) (int, error) {
	extendWriteDeadline(w.ResponseWriter)
	defer w.Flush()
	return w.ResponseWriter.Write(p)
}
