package service_test

import (
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/mirror/service"
)

func newCaller(ip string) service.Caller { return service.Caller{Address: netip.MustParseAddr(ip)} }

func TestSubmit_ThrottlesEachSubscriber(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "server: {submissionsPerMinute: 2}", nil)
		require.NoError(t, f.submitPage(newCaller("2001:db8::1"), 1))
		require.NoError(t, f.submitPage(newCaller("2001:db8::2"), 1))

		var rejection *service.RetryAfterError
		require.ErrorAs(t, f.submitPage(newCaller("2001:db8::3"), 1), &rejection, "the addresses of one /64 share a limit")
		require.True(t, rejection.IsThrottled)
		require.NoError(t, f.submitPage(newCaller("2001:db8:0:1::1"), 1))
		require.NoError(t, f.submitPage(service.Caller{Address: netip.MustParseAddr("2001:db8::3"), IsOperator: true}, 1))

		time.Sleep(rejection.Delay)
		require.NoError(t, f.submitPage(newCaller("2001:db8::3"), 1))
	})
}

func TestSubmit_RejectsAnonymousCallerWhenQueueIsFull(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "server: {queueLimit: 1}", nil)
		require.NoError(t, f.submitPage(newCaller("192.0.2.1"), 1))
		var rejection *service.RetryAfterError
		require.ErrorAs(t, f.submitPage(newCaller("192.0.2.1"), 2), &rejection)
		require.False(t, rejection.IsThrottled)
		require.NoError(t, f.submitPage(operator, 2))
	})
}

func TestSubmit_WithholdsMirrorOfDeletedPage(t *testing.T) {
	runInBubble(t, func(t *testing.T) {
		f := newFixture(t, "", nil)
		m := f.addMirror(1)
		require.True(t, m.IsPublic())
		f.wiki.Delete(1)
		require.ErrorAs(t, f.submitPage(newCaller("192.0.2.1"), 1), new(service.PageError))

		m, err := f.catalog.GetMirror(t.Context(), m.PageKey)
		require.NoError(t, err)
		require.False(t, m.IsPublic())
		require.NotZero(t, m.SubmittedAt)
	})
}
