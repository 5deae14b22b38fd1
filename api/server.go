package api

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"time"
)

const (
	readTimeout  = 30 * time.Second
	writeTimeout = time.Minute
)

// extendReadDeadline restarts readTimeout after a delay that the server has caused.
func extendReadDeadline(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(readTimeout)) // On error the previous deadline still applies.
}

// extendWriteDeadline restarts writeTimeout, which otherwise counts from the start of the request.
func extendWriteDeadline(w http.ResponseWriter) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTimeout)) // On error the previous deadline still applies.
}

// NewServer returns a server with timeouts that prevent idle or slow clients from holding connections.
func NewServer(handler http.Handler) *http.Server {
	shutdown := make(chan struct{})
	server := &http.Server{
		BaseContext: func(net.Listener) context.Context {
			return context.WithValue(context.Background(), shutdownChannelKey{}, shutdown)
		},
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
	server.RegisterOnShutdown(func() { close(shutdown) })
	return server
}

type shutdownChannelKey struct{}

// getShutdownChannel returns a channel that is closed when the request's server shuts down. Streaming handlers must
// then return.
func getShutdownChannel(ctx context.Context) <-chan struct{} {
	shutdown, _ := ctx.Value(shutdownChannelKey{}).(chan struct{})
	return shutdown
}
