package api_test

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mirror"
	"github.com/wikiflow/wikiflow/internal/testutil/forgetest"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

const finchURL = "https://wiki.example.org/wiki/Finch"

func TestRouter_MatchesOpenAPIDocument(t *testing.T) {
	t.Parallel()
	document, err := loadOpenAPIDocument()
	require.NoError(t, err)
	require.NoError(t, document.Validate(t.Context()))
	var documented, served []string
	for path, item := range document.Paths.Map() {
		for method := range item.Operations() {
			documented = append(documented, method+" "+path)
		}
	}
	for _, route := range newFixture(t, "", "").router.Routes() {
		if !strings.HasPrefix(route.Path, "/git/") {
			served = append(served, route.Method+" "+regexp.MustCompile(`:(\w+)`).ReplaceAllString(route.Path, "{$1}"))
		}
	}
	require.ElementsMatch(t, documented, served)
}

func TestSubmit_RespondsBeforeSync(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", "")
	first := f.submitPage(finchURL)
	require.Equal(t, []any{202, "queued", false}, []any{first.Status, first.State, first.Exists})
	require.Equal(t, "http://service.example/git/"+first.ID+".git", first.CloneURL)
	f.runNextSync()
	resubmitted := f.submitPage("wiki.example.org/w/index.php?curid=1")
	require.Equal(t, []any{200, first.ID, "current", true, 60},
		[]any{resubmitted.Status, resubmitted.ID, resubmitted.State, resubmitted.Exists, resubmitted.Commits})

	moved := wikitest.Generate(1, "Fringilla", 61, 2000)
	f.publicWiki.Put(moved)
	after := f.createMirror("https://wiki.example.org/wiki/Fringilla")
	require.Equal(t, []any{first.ID, "Fringilla", 61}, []any{after.ID, after.Title, after.Commits})

	f.createMirror("https://wiki.example.org/wiki/Other")
	require.True(t, f.sendRequest("GET /api/v1/mirrors?limit=1", "").More)
	require.Equal(t, first.ID, f.sendRequest("GET /api/v1/mirrors?q=RINGI", "").Mirrors[0].ID)
	require.Equal(t, 400, f.sendRequest("GET /api/v1/mirrors?limit=0", "").Status)
	require.Contains(t, f.sendRequest("GET /metrics", "").Text, `wikiflow_mirrors{state="current"} 2`)
}

func TestSubmit_ErrorCodes(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "submissionsPerMinute: 100", "")
	for pageURL, expected := range map[string]string{
		"":                                  "400 bad_request",
		"file:///etc/passwd":                "400 bad_request",
		"wiki.example.org/wiki/Special:Log": "400 bad_request",
		"wiki.example.org/wiki/Dodo":        "404 no_page",
		"closed.example.org/wiki/Plans":     "403 private",
		"other.example.org/wiki/Finch":      "403 not_allowed",
		"wiki.example.org:8443/wiki/Finch":  "403 not_allowed",
		"en.wikipedia.org.example/wiki/A":   "403 not_allowed",
		strings.Repeat("x", 20_000):         "413 bad_request",
	} {
		r := f.submitPage(pageURL)
		require.Equal(t, expected, fmt.Sprint(r.Status, " ", r.Code), "%.50s: %s", pageURL, r.Error)
	}
	require.Contains(t, f.sendRequest("POST /api/v1/mirrors", "url=x").Error, "must be JSON")
	require.Equal(t, 404, f.sendRequest("GET /api/v1/mirrors/none", "").Status)
	require.Empty(t, f.unexpectedRequests)
	require.Empty(t, f.startedSyncs)
}

func TestSubmit_DoesNotFollowWikiToOtherHost(t *testing.T) {
	t.Parallel()
	for name, handler := range map[string]http.HandlerFunc{
		"a redirect": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "https://inside.example/w/api.php", http.StatusFound)
		},
		"API discovery": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `<link rel="EditURI" type="application/rsd+xml" href="https://inside.example/w/api.php?action=rsd">`)
		},
	} {
		f := newFixture(t, "", "")
		f.publicWiki.Intercept(func(w http.ResponseWriter, r *http.Request) bool { handler(w, r); return true })
		require.Equal(t, "not_allowed", f.submitPage(finchURL).Code, name)
		require.Empty(t, f.unexpectedRequests, name)
	}
}

func TestSubmit_RateLimitsByNetwork(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "submissionsPerMinute: 1, trustedProxies: [10.0.0.0/8]", "")
	for _, c := range []struct {
		from, forwarded string
		status          int
	}{
		{"192.0.2.1", "", 202},
		{"192.0.2.1", "198.51.100.1", 429},
		{"10.0.0.1", "198.51.100.1, 192.0.2.1", 429},
		{"10.0.0.1", "::ffff:192.0.2.1", 429},
		{"10.0.0.1", "198.51.100.1", 202},
		{"[2001:db8::1]", "", 202},
		{"[2001:db8::ffff:2]", "", 429},
		{"[2001:db8:0:1::1]", "", 202},
	} {
		require.Equal(t, c.status, f.submitPage(finchURL, "From: "+c.from, "X-Forwarded-For: "+c.forwarded).Status, c)
	}
	proxied := f.submitPage(finchURL, operatorHeader, "From: 10.0.0.1", "X-Forwarded-Proto: https", "X-Forwarded-Host: public.example")
	require.True(t, strings.HasPrefix(proxied.CloneURL, "https://public.example/git/"), proxied.Text)
	require.NotContains(t, f.submitPage(finchURL, operatorHeader, "X-Forwarded-Host: public.example").Text, "public.example")
}

func TestSubmit_RejectsNewPageWhenQueueIsFull(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "queueLimit: 1", "")
	require.Equal(t, 202, f.submitPage(finchURL).Status)
	require.Equal(t, 202, f.submitPage(finchURL).Status)
	require.Equal(t, 503, f.submitPage("wiki.example.org/wiki/Other").Status)
	require.Contains(t, f.sendRequest("GET /metrics", "").Text, `wikiflow_alerts_total{kind="queue_full"} 1`)
	f.runNextSync()
	require.Equal(t, 202, f.submitPage("wiki.example.org/wiki/Other").Status)
}

func TestMirrors_PrivateMirrorRequiresToken(t *testing.T) {
	t.Parallel()
	github := forgetest.StartGitHub(t)
	f := newFixture(t, "", github.GetConfig(forgetest.Organization))
	private := f.createMirror("closed.example.org/wiki/Plans", operatorHeader)
	route, remoteName := "/api/v1/mirrors/"+private.ID, forgetest.Organization+"/"+private.ID
	require.True(t, private.Private)
	export := strings.NewReader(wikitest.Export(f.publicWiki.MainPageURL(), newFinchPage()))
	require.NoError(t, f.Manager.Import(t.Context(), export, mirror.ImportOptions{}, func(mirror.ImportResult) {}))
	requirePrivate := func() {
		require.True(t, github.GetRepository(remoteName).GetPrivate())
		require.Equal(t, 404, f.sendRequest("GET "+route, "").Status)
		require.Empty(t, f.sendRequest("GET /api/v1/mirrors", "").Mirrors)
		require.Len(t, f.sendRequest("GET /api/v1/mirrors", "", operatorHeader).Mirrors, 2)
		require.NotContains(t, f.sendRequest("GET /api/v1/service", "").Text, "closed")
	}
	requirePrivate()
	actions := []string{"DELETE " + route, "POST " + route + "/publish", "POST " + route + "/unpublish", "POST " + route + "/cancel"}
	for _, action := range actions {
		require.Equal(t, 401, f.sendRequest(action, "").Status)
		require.Equal(t, 401, f.sendRequest(action, "", operatorHeader+"x").Status)
	}

	require.Equal(t, 200, f.sendRequest("POST "+route+"/publish", "", operatorHeader).Status)
	f.runNextSync()
	require.False(t, github.GetRepository(remoteName).GetPrivate())
	require.Equal(t, github.URL+"/"+remoteName, f.sendRequest("GET "+route, "").RepoURL)
	f.sendRequest("POST "+route+"/unpublish", "", operatorHeader)
	f.runNextSync()
	requirePrivate()
}

func TestRemoveMirror_BlocksResubmission(t *testing.T) {
	t.Parallel()
	github := forgetest.StartGitHub(t)
	f := newFixture(t, "", github.GetConfig(forgetest.User))
	submitted := f.submitPage(finchURL)
	route, remoteName := "/api/v1/mirrors/"+submitted.ID, forgetest.User+"/"+submitted.ID
	require.Equal(t, github.URL+"/"+remoteName+".git", submitted.CloneURL)
	f.runNextSync()
	gittest.RequireMirrorOf(t, github.GetRepositoryPath(remoteName), newFinchPage())

	require.Equal(t, 204, f.sendRequest("DELETE "+route+"?forge=true&block=true", "", operatorHeader).Status)
	require.Nil(t, github.GetRepository(remoteName))
	require.Equal(t, "blocked", f.submitPage(finchURL).Code)
	require.Equal(t, 404, f.sendRequest("GET "+route, "").Status)
	f.sendRequest("DELETE "+route, "", operatorHeader)
	require.Equal(t, 202, f.submitPage(finchURL).Status)
	require.Equal(t, "failed", f.sendRequest("POST "+route+"/cancel", "", operatorHeader).State)
}

func TestCORS_AllowsOnlyConfiguredOrigins(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "corsOrigins: ['https://pages.example/form/']", "")
	preflight := f.sendRequest("OPTIONS /api/v1/mirrors", "", "Origin: https://pages.example", "Access-Control-Request-Method: POST")
	require.Equal(t, []any{204, "https://pages.example"}, []any{preflight.Status, preflight.Header.Get("Access-Control-Allow-Origin")})
	require.Equal(t, 403, f.submitPage(finchURL, "Origin: https://other.example").Status)
	require.Equal(t, 202, f.submitPage(finchURL, "Origin: http://service.example").Status)
}

func TestRouter_ServesProbesAndWebPages(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "", "")
	require.Equal(t, 200, f.sendRequest("GET /readyz", "").Status)
	f.pingErr = errors.New("unavailable")
	require.Equal(t, 503, f.sendRequest("GET /readyz", "").Status)
	require.Equal(t, 200, f.sendRequest("GET /healthz", "").Status)
	page := f.sendRequest("GET /", "")
	require.Equal(t, 200, page.Status)
	require.Contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'self'")
}
