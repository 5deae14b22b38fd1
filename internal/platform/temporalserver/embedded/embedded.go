// Package embedded defines the interface of the embedded Temporal server, which package temporalserver implements.
// Packages that import only this interface do not compile the server, which takes minutes. Start with [StartFunc].
package embedded

import (
	"context"
	"log/slog"
)

// Namespace is the only namespace of the embedded server.
const Namespace = "default"

// Options configure an embedded server.
type Options struct {
	// DatabasePath is the path of the SQLite database, which is created if it does not exist.
	// The caller must ensure that only one server uses it at a time.
	DatabasePath string
	// KeywordAttributes are the names of the keyword search attributes that a new database is created with.
	KeywordAttributes []string
	// Logger receives all of the server's log messages at debug level.
	Logger *slog.Logger
	// OnFailure is called after a fatal server error.
	OnFailure func(error)
	// OnWriteFailure is called when a database write fails, for example on a full disk.
	// The server retries until the write succeeds, and its clients block until then.
	OnWriteFailure func(error)
	// LongLived tunes the server for a long-running process that is often idle.
	LongLived bool
}

// Server is a running embedded server.
type Server interface {
	// Address returns the host:port that clients dial.
	Address() string
	// StartUI serves Temporal's web UI on the given loopback port and returns its URL.
	StartUI(port int) (string, error)
	// Stop shuts down the server and its web UI.
	Stop() error
}

// StartFunc starts an embedded server.
type StartFunc func(context.Context, Options) (Server, error)
