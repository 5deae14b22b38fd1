//go:build services

package bench

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/forgetest"
	"github.com/wikiflow/wikiflow/internal/testutil/gittest"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/wikitest"
)

// publisher pushes imported pages through a running service, so that the measured time includes neither a wiki nor
// startup.
type publisher struct {
	*harness.Wikiflow
	service *harness.Service
	host    *forgetest.Host
	b       *testing.B
}

func newPublisher(b *testing.B) publisher {
	p := publisher{host: forgetest.StartHost(b), b: b}
	p.Wikiflow = harness.NewWikiflow(b).Configure(p.host.GetConfig() + "server: {token: " + operatorToken + "}")
	p.service = p.StartService()
	p.service.Token = operatorToken
	return p
}

// importPage imports page, and returns its mirror.
func (p publisher) importPage(page wikitest.Page) (m harness.Result) {
	p.Run("import", writeExport(p.b, page))
	for _, m = range p.Run("mirrors", "list", "--json").ParseResults() {
		if m.PageID == page.ID {
			break
		}
	}
	return m
}

func (p publisher) timePush(m harness.Result) time.Duration {
	elapsed := measureDuration(func() {
		status, body := p.service.SendRequest("POST /api/v1/mirrors/"+m.ID+"/publish", "")
		require.Equal(p.b, http.StatusOK, status, body)
		p.service.WaitForState(m.ID, "current")
	})
	require.Equal(p.b, m.Head, gittest.GetHead(p.b, p.host.GetRepositoryPath(m.ID)))
	return elapsed
}

// BenchmarkPushFull pushes the long history to git http-backend, which verifies every object.
func BenchmarkPushFull(b *testing.B) {
	p := newPublisher(b)
	m := p.importPage(loadLongPage(b))
	round := 0
	times := measureMedians(5,
		func() time.Duration {
			p.host.DeleteRepository(m.ID)
			return p.timePush(m)
		},
		func() time.Duration {
			round++
			remote := strings.Replace(p.host.URL, "//", "//"+url.UserPassword("bot", forgetest.Password).String()+"@", 1)
			return measureDuration(func() { gittest.Run(b, m.Repo, "push", "--quiet", fmt.Sprintf("%s/git%d.git", remote, round), "main") })
		})
	reportComparison(b, times[0], times[1], "s", "git")
}

// BenchmarkPushOneMore compares the push of one new revision of the long history with that of a history of 20
// revisions.
func BenchmarkPushOneMore(b *testing.B) {
	const roundCount = 7
	p := newPublisher(b)
	long := loadLongPage(b)
	short := long.TruncateHistory(20 + roundCount)
	short.ID++
	prepareIncrementalPush := func(page wikitest.Page) func() time.Duration {
		nextIndex := len(page.Revisions) - roundCount
		p.timePush(p.importPage(page.TruncateHistory(nextIndex)))
		return func() time.Duration {
			next := page
			next.Revisions = page.Revisions[nextIndex : nextIndex+1]
			nextIndex++
			return p.timePush(p.importPage(next))
		}
	}
	times := measureMedians(roundCount, prepareIncrementalPush(long), prepareIncrementalPush(short))
	reportComparison(b, times[0], times[1], "s", "short")
}
