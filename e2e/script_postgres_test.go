//go:build services

package e2e

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/testutil/harness"
)

func TestScriptLimits_CountersAreExactInPostgreSQL(t *testing.T) {
	t.Parallel()
	script := harness.WriteTempFile(t, "count.lua", `local storage, action = aidp.storage(), aidp.http.request():get_query('action')
if action ~= '' then storage:incr('n', 1) end
if action == 'spin' then ('a'):rep(5000):find('.-.-.-.-b') end
if action == 'grow' then local s = 'x' while true do s = s .. s end end
aidp.http.response():set_content(storage:get('n'))`)
	configuration := harness.StartPostgres(t).BuildConfig() + "scripts: {timeLimit: 3s, memoryLimit: 64MiB, http: '" + script + "'}"
	service := harness.NewWikiflow(t).Configure(configuration).StartService()
	getCount := func(query string) int {
		_, body := service.SendRequest("GET /scripts/"+query, "")
		count, err := strconv.Atoi(strings.TrimSpace(body))
		assert.NoError(t, err)
		return count
	}

	var clients sync.WaitGroup
	for _, action := range []string{"spin", "grow"} {
		clients.Go(func() {
			status, _ := service.SendRequest("GET /scripts/?action="+action, "")
			assert.Equal(t, http.StatusInternalServerError, status)
		})
	}
	for range 12 {
		clients.Go(func() {
			for range 5 {
				written := getCount("?action=count")
				assert.GreaterOrEqual(t, getCount(""), written, "a client reads its own change")
			}
		})
	}
	clients.Wait()
	require.Equal(t, 60, getCount(""))
}
