// Package interpreter is the child process that executes a Lua script. Start with serveParent, which is its main loop.
//
// It is a separate process because a single operation, such as a concatenation or a sort, can use any amount of memory
// or CPU time, and only a process can be stopped in the middle of one.
package interpreter

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/wikiflow/wikiflow/internal/script/protocol"
)

// ProcessName is the argv[0] that makes any executable which links this package act as an interpreter.
const ProcessName = "wikiflow-lua"

// The interpreter starts here, and not in main, so that a test executable can be one too.
func init() {
	if os.Args[0] == ProcessName {
		go serveParent() // The initializing goroutine is locked to its thread, which makes scheduling slower.
		select {}
	}
}

// serveParent executes runs until the parent closes the pipes or exits.
func serveParent() {
	// Ignore the signals that a terminal or a service manager sends to all processes, so that the parent can complete
	// the current run before it exits.
	signal.Notify(make(chan os.Signal, 1), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)

	p := &parent{conn: protocol.NewConn(openPipes())}
	var settings protocol.Settings
	exitIfDisconnected(p.conn.Decode(&settings))
	in := newInterpreter(settings, p)
	p.send(protocol.Call{Operation: protocol.Ready})
	for {
		var run protocol.Run
		exitIfDisconnected(p.conn.Decode(&run))
		in.execute(run)
	}
}

// parent is the connection to the wikiflow process.
type parent struct {
	conn protocol.Conn
	// metricUpdates are sent with the next call.
	metricUpdates []protocol.MetricUpdate
}

func (p *parent) send(call protocol.Call) {
	call.MetricUpdates = p.metricUpdates
	p.metricUpdates = p.metricUpdates[:0]
	exitIfDisconnected(p.conn.Encode(&call))
}

func (p *parent) sendAndReceive(call protocol.Call) (reply protocol.Reply) {
	p.send(call)
	exitIfDisconnected(p.conn.Decode(&reply))
	return reply
}

func exitIfDisconnected(err error) {
	if err != nil {
		os.Exit(1)
	}
}
