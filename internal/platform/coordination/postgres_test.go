//go:build services

package coordination_test

import (
	"context"
	"io"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/platform/coordination"
	"github.com/wikiflow/wikiflow/internal/platform/db"
	"github.com/wikiflow/wikiflow/internal/testutil/harness"
	"github.com/wikiflow/wikiflow/internal/testutil/storetest"
)

func TestCoordinator_EvictedProcessCannotWrite(t *testing.T) {
	t.Parallel()
	a, b := storetest.OpenTwice(t)
	require.NoError(t, b.Coordinator.RemoveProcess(t.Context(), "a"))
	require.ErrorIs(t, a.DB.ExecFenced(t.Context(), `DELETE FROM limits`), coordination.ErrEvicted)
	_, err := a.Coordinator.Acquire(t.Context(), "page", 1)
	require.ErrorIs(t, err, coordination.ErrEvicted)
	<-a.Coordinator.Evicted()
}

func TestCoordinator_ResetsConnectionsThatDropPackets(t *testing.T) {
	t.Parallel()
	storeURL, err := url.Parse(harness.StartPostgres(t).URL + "postgres")
	require.NoError(t, err)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var dropping sync.RWMutex
	go func(server string) {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			if upstream, err := new(net.Dialer).DialContext(context.WithoutCancel(t.Context()), "tcp", server); err == nil {
				go io.Copy(client, upstream)                             //nolint:errcheck // It ends when either side closes.
				go io.Copy(blockableWriter{upstream, &dropping}, client) //nolint:errcheck // As above.
			}
		}
	}(storeURL.Host)
	storeURL.Host = listener.Addr().String()
	s := storetest.Join(t, storetest.Must(db.OpenPostgres(t.Context(), storeURL.String())), "a")
	dropping.Lock()
	_, err = s.Coordinator.Acquire(t.Context(), "page", 1)
	require.True(t, db.IsUnavailable(err), "%v", err)
	dropping.Unlock()
	harness.WaitUntil(t, "the store responds again", func() bool { return s.DB.Ping(t.Context()) == nil })
}

// blockableWriter blocks writes while its mutex is locked.
type blockableWriter struct {
	io.Writer
	*sync.RWMutex
}

func (g blockableWriter) Write(p []byte) (int, error) {
	g.RLock()
	defer g.RUnlock()
	return g.Writer.Write(p)
}
