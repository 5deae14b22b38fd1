package forge

import (
	"net/http"

	"github.com/wikiflow/wikiflow/internal/config"
)

const (
	apiVersionHeader = "X-GitHub-Api-Version"
	// gitHubComAPIVersion replaces 2022-11-28, which go-github v60 sends and GitHub supports only until 2028-03-10.
	// This package reads no response field that differs between the two versions.
	gitHubComAPIVersion = "2026-03-10"
)

// apiVersionTransport selects the REST API version of each request to the GitHub instance at gitHubURL.
//
// It sends no version to a GitHub Enterprise Server, because each release supports different versions and rejects all others.
// The server then uses the oldest version that it supports.
type apiVersionTransport struct{ gitHubURL string }

func (t apiVersionTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	if t.gitHubURL == config.PublicGitHubURL {
		request.Header.Set(apiVersionHeader, gitHubComAPIVersion)
	} else {
		request.Header.Del(apiVersionHeader)
	}
	return http.DefaultTransport.RoundTrip(request)
}
