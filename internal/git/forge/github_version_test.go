package forge

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/testutil/forgetest"
)

// getUser sends one request to server, through the client that is configured for gitHubURL.
func getUser(t *testing.T, server *forgetest.GitHub, gitHubURL string) (*http.Request, error) {
	t.Helper()
	forge := &gitHub{GitHub: &config.GitHub{URL: gitHubURL}}
	client := forge.newClient(forgetest.Password)
	baseURL, err := url.Parse(server.URL + "/api/v3/")
	require.NoError(t, err)
	client.BaseURL = baseURL

	_, response, err := client.Users.Get(t.Context(), forgetest.User)
	require.NotNil(t, response, err)
	return response.Request, classifyAPIError(err)
}

func TestGitHub_SendsCurrentAPIVersionToGitHubCom(t *testing.T) {
	t.Parallel()
	server := forgetest.StartGitHub(t)
	_, err := getUser(t, server, config.PublicGitHubURL)
	require.True(t, hasStatus(err, http.StatusBadRequest), "by default the fake supports only 2022-11-28: %v", err)

	server.SetAPIVersion("2026-03-10")
	request, err := getUser(t, server, config.PublicGitHubURL)
	require.NoError(t, err)
	require.Equal(t, "2026-03-10", request.Header.Get(apiVersionHeader))
}

func TestGitHub_AcceptsAnyAPIVersionOfEnterpriseServer(t *testing.T) {
	t.Parallel()
	server := forgetest.StartGitHub(t)
	for _, version := range []string{"2022-11-28", "2026-03-10"} {
		server.SetAPIVersion(version)
		_, err := getUser(t, server, server.URL)
		require.NoError(t, err, version)
	}
}
