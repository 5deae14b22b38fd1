package forgetest

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-github/v60/github"
	"github.com/stretchr/testify/require"
)

// These are the fake's accounts. The token Password belongs to User, who may also create repositories in the organization.
const (
	Organization = "wiki-mirrors"
	User         = "ada"
)

const (
	appID             = 42
	installationToken = "ghs_installation"
)

// These are GitHub's limits.
const (
	maxJWTLifetime         = 10 * time.Minute
	maxRepositoryNameBytes = 100
)

// GitHub is a fake GitHub Enterprise Server. It follows GitHub's REST documentation for repositories, users and apps.
type GitHub struct {
	*Host
	// getAppKey generates the App's key on first use, because that is slow.
	getAppKey func() *rsa.PrivateKey

	// apiMu guards the fields below, and is held while an API handler runs.
	apiMu sync.Mutex
	// repositories is keyed by owner/name in lower case.
	repositories map[string]*github.Repository
	// busyResponseCount is the number of visibility changes that will still be rejected.
	busyResponseCount int
	// apiVersion is the only REST API version that the fake supports.
	apiVersion string
}

// StartGitHub runs a fake GitHub on the loopback interface until the test ends.
func StartGitHub(tb testing.TB) *GitHub {
	tb.Helper()
	g := &GitHub{
		Host:         &Host{tb: tb, directory: tb.TempDir()},
		repositories: map[string]*github.Repository{},
		apiVersion:   "2022-11-28",
		getAppKey: sync.OnceValue(func() *rsa.PrivateKey {
			key, err := rsa.GenerateKey(rand.Reader, 2048)
			require.NoError(tb, err)
			return key
		}),
	}
	tokenResponse := fmt.Sprintf(`{"token":%q,"expires_at":%q}`, installationToken, time.Now().Add(time.Hour).Format(time.RFC3339))

	routes := http.NewServeMux()
	routes.HandleFunc("GET /api/v3/users/{owner}", g.requireToken(handleGetUser))
	routes.HandleFunc("GET /api/v3/user", g.requireToken(handleGetUser))
	routes.HandleFunc("POST /api/v3/orgs/{owner}/repos", g.requireToken(g.handleCreateRepository))
	routes.HandleFunc("POST /api/v3/user/repos", g.requireToken(g.handleCreateRepository))
	routes.HandleFunc("/api/v3/repos/{owner}/{name}", g.requireToken(g.handleRepository))
	routes.HandleFunc("GET /api/v3/orgs/"+Organization+"/installation", g.newAppHandler(http.StatusOK, `{"id":7}`))
	routes.HandleFunc("POST /api/v3/app/installations/7/access_tokens", g.newAppHandler(http.StatusCreated, tokenResponse))
	routes.HandleFunc("/", g.handleGit)
	g.startServer(g.requireAPIVersion(routes.ServeHTTP))
	return g
}

// SetAPIVersion sets the only REST API version that the fake supports. The default is 2022-11-28.
func (g *GitHub) SetAPIVersion(version string) {
	g.apiMu.Lock()
	defer g.apiMu.Unlock()
	g.apiVersion = version
}

// requireAPIVersion returns a handler that rejects a request for an unsupported API version, and otherwise calls next.
// Like GitHub, it accepts a request that specifies no version.
func (g *GitHub) requireAPIVersion(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		g.apiMu.Lock()
		supportedVersion := g.apiVersion
		g.apiMu.Unlock()
		if version := r.Header.Get("X-GitHub-Api-Version"); version != "" && version != supportedVersion {
			WriteError(w, http.StatusBadRequest, "API version "+version+" is not supported")
			return
		}
		next(w, r)
	}
}

// GetConfig returns the YAML configuration for pushing to the account owner with a personal access token.
func (g *GitHub) GetConfig(owner string) string {
	return fmt.Sprintf("github: {owner: %s, url: %q, token: %q}\n", owner, g.URL, Password)
}

// GetAppConfig returns the YAML configuration for pushing to the organization as a GitHub App.
func (g *GitHub) GetAppConfig() string {
	keyPath := filepath.Join(g.tb.TempDir(), "app.pem")
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(g.getAppKey())})
	require.NoError(g.tb, os.WriteFile(keyPath, keyPEM, 0o600))
	return fmt.Sprintf("github: {owner: %s, url: %q, appId: %d, privateKeyFile: %q}\n", Organization, g.URL, appID, keyPath)
}

// GetRepository returns a copy of the repository whose owner/name is fullName, or nil if it does not exist.
func (g *GitHub) GetRepository(fullName string) *github.Repository {
	g.apiMu.Lock()
	defer g.apiMu.Unlock()
	if repository := g.repositories[strings.ToLower(fullName)]; repository != nil {
		return new(*repository)
	}
	return nil
}

// AddRepository creates repository in the account owner without an API request, to simulate one that wikiflow has not created.
func (g *GitHub) AddRepository(owner string, repository github.Repository) {
	g.apiMu.Lock()
	defer g.apiMu.Unlock()
	g.addRepositoryLocked(owner, &repository)
}

func (g *GitHub) addRepositoryLocked(owner string, repository *github.Repository) {
	fullName := owner + "/" + repository.GetName()
	repository.Owner = &github.User{Login: &owner}
	repository.HTMLURL = new(g.URL + "/" + fullName)
	repository.CloneURL = new(g.URL + "/" + fullName + ".git")
	g.repositories[strings.ToLower(fullName)] = repository
	g.CreateRepository(fullName)
}

// WriteError writes an error response in the format of GitHub's API.
func WriteError(w http.ResponseWriter, status int, message string, details ...github.Error) {
	writeJSON(w, status, struct {
		Message string         `json:"message"`
		Errors  []github.Error `json:"errors,omitempty"`
	}{message, details})
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body) // The client may have disconnected.
}

func getBearerToken(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func isValidToken(token string) bool { return token == Password || token == installationToken }

// requireToken returns a handler that rejects a request without a valid access token, and otherwise calls next with apiMu held.
func (g *GitHub) requireToken(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !isValidToken(getBearerToken(r)) {
			WriteError(w, http.StatusUnauthorized, "Bad credentials")
			return
		}
		g.apiMu.Lock()
		defer g.apiMu.Unlock()
		next(w, r)
	}
}

// newAppHandler returns a handler that responds with status and body if the request has a valid JWT of the App.
func (g *GitHub) newAppHandler(status int, body string) http.HandlerFunc {
	getPublicKey := func(*jwt.Token) (any, error) { return &g.getAppKey().PublicKey, nil }
	return func(w http.ResponseWriter, r *http.Request) {
		var claims jwt.RegisteredClaims
		_, err := jwt.ParseWithClaims(getBearerToken(r), &claims, getPublicKey, jwt.WithValidMethods([]string{"RS256"}))
		if err != nil || claims.Issuer != fmt.Sprint(appID) || time.Until(claims.ExpiresAt.Time) > maxJWTLifetime {
			WriteError(w, http.StatusUnauthorized, "A JSON web token could not be decoded")
			return
		}
		writeJSON(w, status, jsontext.Value(body))
	}
}

func handleGetUser(w http.ResponseWriter, r *http.Request) {
	login := cmp.Or(r.PathValue("owner"), User)
	accountType := "User"
	if login == Organization {
		accountType = "Organization"
	}
	writeJSON(w, http.StatusOK, github.User{Login: &login, Type: &accountType})
}

// invalidNameCharacters matches what GitHub replaces with a hyphen in a repository name.
var invalidNameCharacters = regexp.MustCompile(`[^\w.-]+`)

func isInvalidInDescription(r rune) bool { return r < ' ' || r > 0xFFFF }

func (g *GitHub) handleCreateRepository(w http.ResponseWriter, r *http.Request) {
	owner := cmp.Or(r.PathValue("owner"), User)
	repository := &github.Repository{}
	err := json.UnmarshalRead(r.Body, repository)
	name := invalidNameCharacters.ReplaceAllString(repository.GetName(), "-")
	repository.Name = &name
	switch {
	case err != nil, len(name) > maxRepositoryNameBytes, strings.ContainsFunc(repository.GetDescription(), isInvalidInDescription):
		WriteError(w, http.StatusUnprocessableEntity, "Repository creation failed.")
	case g.repositories[strings.ToLower(owner+"/"+name)] != nil:
		detail := github.Error{Field: "name", Message: "name already exists on this account"}
		WriteError(w, http.StatusUnprocessableEntity, "Repository creation failed.", detail)
	default:
		g.addRepositoryLocked(owner, repository)
		writeJSON(w, http.StatusCreated, repository)
	}
}

// handleRepository serves GET, PATCH and DELETE for one repository.
func (g *GitHub) handleRepository(w http.ResponseWriter, r *http.Request) {
	fullName := r.PathValue("owner") + "/" + r.PathValue("name")
	repository := g.repositories[strings.ToLower(fullName)]
	switch {
	case repository == nil:
		WriteError(w, http.StatusNotFound, "Not Found")
	case r.Method == http.MethodDelete:
		delete(g.repositories, strings.ToLower(fullName))
		g.DeleteRepository(fullName)
		w.WriteHeader(http.StatusNoContent)
	case r.Method == http.MethodPatch:
		g.changeVisibility(w, r, repository)
	default:
		writeJSON(w, http.StatusOK, repository)
	}
}

func (g *GitHub) changeVisibility(w http.ResponseWriter, r *http.Request, repository *github.Repository) {
	var changes github.Repository
	if err := json.UnmarshalRead(r.Body, &changes); err != nil {
		WriteError(w, http.StatusBadRequest, "Problems parsing JSON")
		return
	}
	if g.busyResponseCount > 0 {
		g.busyResponseCount--
		WriteError(w, http.StatusUnprocessableEntity, "Failed to update visibility. A previous repository operation is still in progress.")
		return
	}
	repository.Private = new(changes.GetPrivate())
	writeJSON(w, http.StatusOK, repository)
}

// handleGit serves the git protocol. An anonymous client can only fetch from a public repository.
func (g *GitHub) handleGit(w http.ResponseWriter, r *http.Request) {
	repository := g.GetRepository(parseRepositoryName(r.URL.Path))
	_, password, _ := r.BasicAuth()
	switch {
	case !isValidToken(password) && (repository == nil || repository.GetPrivate() || isPush(r)):
		writeAuthChallenge(w)
	case repository == nil:
		WriteError(w, http.StatusNotFound, "Not Found")
	default:
		g.serveGit(w, r)
	}
}
