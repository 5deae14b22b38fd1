// Package forgetest runs fake git hosts for tests.
//
// Start with [StartHost], which serves git http-backend, or [StartGitHub], which adds a fake of GitHub's REST API.
package forgetest

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
)

// Password is the password, and the GitHub token, that the fakes accept.
const Password = "the-forge's-secret"

// Host is a git host that serves git http-backend with receive.fsckObjects enabled.
type Host struct {
	URL       string
	tb        testing.TB
	directory string
	server    *httptest.Server

	mu sync.Mutex
	// pushSizes has the request body size of each push, in bytes.
	pushSizes   []int
	interceptor func(http.ResponseWriter, *http.Request) bool
}

// StartHost runs a Host on the loopback interface until the test ends. It creates each repository on its first push request.
func StartHost(tb testing.TB) *Host {
	tb.Helper()
	h := &Host{tb: tb, directory: tb.TempDir()}
	h.startServer(func(w http.ResponseWriter, r *http.Request) {
		if isPush(r) {
			if _, password, _ := r.BasicAuth(); password != Password {
				writeAuthChallenge(w)
				return
			}
			name := parseRepositoryName(r.URL.Path)
			if _, err := os.Stat(h.GetRepositoryPath(name)); err != nil {
				h.CreateRepository(name)
			}
		}
		h.serveGit(w, r)
	})
	return h
}

func (h *Host) startServer(handler http.HandlerFunc) {
	h.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		interceptor := h.interceptor
		h.mu.Unlock()
		if interceptor == nil || !interceptor(w, r) {
			handler(w, r)
		}
	}))
	h.tb.Cleanup(func() { h.server.Close() })
	h.URL = h.server.URL
}

// Restart stops the server, calls whileStopped, and listens on the same address again.
func (h *Host) Restart(whileStopped func()) {
	h.server.CloseClientConnections()
	h.server.Close()
	whileStopped()
	listener, err := new(net.ListenConfig).Listen(h.tb.Context(), "tcp", h.server.Listener.Addr().String())
	require.NoError(h.tb, err)
	h.server = &httptest.Server{Listener: listener, Config: &http.Server{Handler: h.server.Config.Handler}}
	h.server.Start()
}

// Intercept passes each request to interceptor first. If that returns true, it has responded and the host does not.
func (h *Host) Intercept(interceptor func(http.ResponseWriter, *http.Request) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.interceptor = interceptor
}

// GetConfig returns the YAML configuration for pushing to this host.
func (h *Host) GetConfig() string {
	return "remote:\n  url: " + h.URL + "/{name}.git\n  username: bot\n  password: " + Password + "\n"
}

// GetRepositoryPath returns the directory of the repository called name.
func (h *Host) GetRepositoryPath(name string) string { return filepath.Join(h.directory, name+".git") }

// CreateRepository creates an empty repository called name.
func (h *Host) CreateRepository(name string) {
	gittest.Run(h.tb, h.directory, "init", "--quiet", "--bare", "--initial-branch=main", h.GetRepositoryPath(name))
}

// DeleteRepository deletes the repository called name.
func (h *Host) DeleteRepository(name string) {
	require.NoError(h.tb, os.RemoveAll(h.GetRepositoryPath(name)))
}

// TakePushSizes returns the size in bytes of each push since the previous call.
func (h *Host) TakePushSizes() []int {
	h.mu.Lock()
	defer h.mu.Unlock()
	sizes := h.pushSizes
	h.pushSizes = nil
	return sizes
}

func parseRepositoryName(urlPath string) string {
	name, _, _ := strings.Cut(strings.TrimPrefix(urlPath, "/"), ".git/")
	return name
}

// isPush reports whether r is part of a push: the ref advertisement or the upload.
func isPush(r *http.Request) bool { return strings.HasSuffix(r.URL.String(), "git-receive-pack") }

func writeAuthChallenge(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
	w.WriteHeader(http.StatusUnauthorized)
}

func (h *Host) serveGit(w http.ResponseWriter, r *http.Request) {
	// CGI does not support chunked request bodies, so the body is buffered.
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	r.ContentLength = int64(len(body))
	r.TransferEncoding = nil
	if isPush(r) && len(body) > 0 {
		h.mu.Lock()
		h.pushSizes = append(h.pushSizes, len(body))
		h.mu.Unlock()
	}
	gitPath, _ := exec.LookPath("git") // Creating the repository has already required git.
	backend := cgi.Handler{
		Path:   gitPath,
		Args:   []string{"-c", "receive.fsckObjects=true", "-c", "http.receivePack=true", "-c", "receive.autoGC=false", "http-backend"},
		Env:    []string{"GIT_PROJECT_ROOT=" + h.directory, "GIT_HTTP_EXPORT_ALL=1", "GIT_CONFIG_GLOBAL=" + os.DevNull},
		Stderr: io.Discard,
	}
	backend.ServeHTTP(w, r)
}
