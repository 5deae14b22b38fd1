package api_test

import (
	"context"
	"database/sql"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/api"
	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/events/journal"
	"github.com/wikiflow/wikiflow/internal/events/rule"
	"github.com/wikiflow/wikiflow/internal/events/source"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
)

// startIntake runs an intake on a new store.db in directory, with its temporary files in tempDirectory.
func startIntake(t *testing.T, directory, tempDirectory string) *source.Intake {
	store := storetest.Join(t, storetest.Must(db.OpenSQLite(t.Context(), filepath.Join(directory, "store.db"))), "test")
	eventJournal := journal.New(store.DB, store.Coordinator)
	intakeRule := rule.New(config.Rule{Name: config.IntakeRule}, rule.Task{}, eventJournal, nil)
	intake := source.NewIntake(config.Options{DefaultTopic: "t"}, intakeRule, eventJournal, tempDirectory)
	var running sync.WaitGroup
	running.Go(func() { intake.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return intake
}

// postEvent calls the handler directly, as if the request came from remoteAddress. It returns the status.
func postEvent(ctx context.Context, handler http.Handler, remoteAddress, header, body string) int {
	request := httptest.NewRequestWithContext(ctx, http.MethodPost, "/a-secret-in-the-path/v1/events", strings.NewReader(body))
	response := httptest.NewRecorder()
	request.RemoteAddr = remoteAddress
	for line := range strings.Lines(header) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		request.Header.Add(name, value)
	}
	handler.ServeHTTP(response, request)
	return response.Code
}

func TestIntake_WithoutSecretAcceptsOnlyPrivateSenders(t *testing.T) {
	t.Parallel()
	intake := startIntake(t, t.TempDir(), t.TempDir())
	withoutSecret, withSecret := api.NewIntake(intake, ""), api.NewIntake(intake, "a-secret-in-the-path")
	const loopback = "127.0.0.1:1"
	for _, c := range []struct {
		remoteAddress, header string
		expected              int
	}{
		{loopback, "", 201},
		{"[::1]:1", "", 201},
		{"10.1.2.3:1", "", 201},
		{"172.17.0.2:1", "", 201},
		{"[::ffff:192.168.0.2]:1", "", 201},
		{"[fd00::2]:1", "", 201},
		{"203.0.113.7:1", "", 403},
		{"[::ffff:203.0.113.7]:1", "", 403},
		{"[2001:db8::7]:1", "", 403},
		{"", "", 403},
		{"203.0.113.7:1", "X-Forwarded-For: 127.0.0.1", 403},
		{loopback, "X-Forwarded-For: 10.0.0.2, 10.0.0.3:80", 201},
		{loopback, "X-Forwarded-For: 10.0.0.2, 203.0.113.7", 403},
		{loopback, "X-Forwarded-For: 10.0.0.2\nX-Forwarded-For: 203.0.113.7", 403},
		{loopback, "X-Forwarded-For: unknown", 403},
		{loopback, "X-Real-IP: 203.0.113.7", 403},
		{loopback, "CF-Connecting-IP: 203.0.113.7", 403},
		{loopback, `Forwarded: for="[fd00::2]:80";proto=https, for=10.0.0.2`, 201},
		{loopback, `Forwarded: proto=https; For="[2001:db8::7]"`, 403},
		// EventBus can put the wiki user's address in this header, so the intake must ignore it.
		{loopback, "X-Client-IP: 203.0.113.7", 201},
	} {
		assert.Equal(t, c.expected, postEvent(t.Context(), withoutSecret, c.remoteAddress, c.header, "{}"), c)
		assert.Equal(t, 201, postEvent(t.Context(), withSecret, c.remoteAddress, c.header, "{}"), c)
	}
	onUnixSocket := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.UnixAddr{})
	assert.Equal(t, 201, postEvent(onUnixSocket, withoutSecret, "@", "", "{}"))
	assert.Equal(t, 403, postEvent(onUnixSocket, withoutSecret, "@", "X-Forwarded-For: 203.0.113.7", "{}"))
	assert.Equal(t, 403, postEvent(t.Context(), withSecret, loopback, "Origin: https://site.example", "{}"))
}

func TestIntake_RejectsWhatItCannotWriteAndRecovers(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	handler := api.NewIntake(startIntake(t, directory, filepath.Join(directory, "missing")), "")
	post := func(body string) int { return postEvent(t.Context(), handler, "127.0.0.1:1", "", body) }
	require.Equal(t, 500, post(`{"text":"`+strings.Repeat("x", 5<<20)+`"}`), "the temporary file cannot be written")

	db, err := sql.Open("sqlite", filepath.Join(directory, "store.db")+"?_pragma=busy_timeout(30000)")
	require.NoError(t, err)
	defer db.Close()
	_, err = db.ExecContext(t.Context(),
		`CREATE TRIGGER disk_full BEFORE INSERT ON batch_events BEGIN SELECT RAISE(ABORT, 'disk full'); END`)
	require.NoError(t, err)
	require.Equal(t, 500, post("{}"))
	require.Equal(t, 500, post("[{}, 7]"), "status 207 would acknowledge the valid event")
	_, err = db.ExecContext(t.Context(), `DROP TRIGGER disk_full`)
	require.NoError(t, err)
	require.Equal(t, 201, post("{}"))
}
