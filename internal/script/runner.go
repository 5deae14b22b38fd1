package script

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/wikiflow/wikiflow/internal/script/protocol"
)

// runner executes one run at a time in an interpreter process, which it starts on demand and replaces when necessary.
type runner struct {
	script     *Script
	host       *Host
	directory  string
	isEndpoint bool
	process    *process
}

func (s *Script) newRunner(isEndpoint bool) *runner {
	return &runner{script: s, host: s.host, directory: s.FileDirectory(), isEndpoint: isEndpoint}
}

// hostError is a failure of the store, the disk or the operating system, which the script has not caused.
type hostError struct{ error }

// commitFunc stores the changed values of a successful run.
type commitFunc func(result *protocol.Result, values map[string]Value) error

// execute runs the script once and then calls commit. If either fails, the run's values are discarded and its appends
// are undone.
func (r *runner) execute(ctx context.Context, run protocol.Run, commit commitFunc) (*protocol.Result, error) {
	tx := &transaction{host: r.host, lockForAppends: r.host.isDirectoryShared(r.directory)}
	defer tx.end()
	run.ReportAppends = !r.isEndpoint || tx.lockForAppends

	result, err := r.exchangeMessages(ctx, run, tx)
	if err != nil || result.OutOfMemory {
		r.stopProcess() // Stop the process before the transaction ends, so that it cannot append after the truncation.
	}
	switch {
	case tx.storeError != nil:
		return nil, hostError{tx.storeError}
	case err != nil:
		return nil, fmt.Errorf("%s: %w", r.script.name, err)
	case result.ScriptError != "":
		return nil, errors.New(result.ScriptError)
	case result.FlushError != "":
		return nil, hostError{fmt.Errorf("%s: write a file in %s: %s", r.script.name, r.directory, result.FlushError)}
	}

	values := make(map[string]Value, len(result.Changes))
	for _, change := range result.Changes {
		values[change.Key] = toStoreValue(change.Value)
	}
	if err := commit(result, values); err != nil {
		return nil, hostError{err}
	}
	tx.committed = true
	if len(values) > 0 {
		r.host.saveCount.Add(1)
	}
	if r.host.OnSave != nil {
		r.host.OnSave(values)
	}
	return result, nil
}

// exchangeMessages sends run and handles the interpreter's calls until the result arrives. After an error, the process
// is unusable.
func (r *runner) exchangeMessages(ctx context.Context, run protocol.Run, tx *transaction) (*protocol.Result, error) {
	wasIdle := r.process != nil
	err := r.sendRun(ctx, run)
	if wasIdle && errors.Is(err, errCrashed) { // The process was killed externally between runs.
		r.stopProcess()
		err = r.sendRun(ctx, run)
	}
	if err != nil {
		return nil, err
	}

	p := r.process
	for {
		var call protocol.Call
		if p.conn.Decode(&call) != nil {
			return nil, p.findExitCause()
		}
		r.host.Metrics.applyUpdates(call.MetricUpdates)
		switch call.Operation {
		case protocol.Finish:
			return call.Result, p.monitor.stop()
		case protocol.Log:
			slog.Log(ctx, call.Level, call.Text, "script", r.script.name)
		case protocol.UpdateMetrics:
		default:
			if p.conn.Encode(r.handleCall(ctx, call, tx)) != nil {
				return nil, p.findExitCause()
			}
		}
	}
}

func (r *runner) sendRun(ctx context.Context, run protocol.Run) error {
	if r.process == nil {
		if err := r.startProcess(ctx); err != nil {
			return hostError{fmt.Errorf("start the interpreter process: %w", err)}
		}
	}
	p := r.process
	if source := r.script.getSource(); source != p.source {
		run.Source, p.source = source, source
	}
	p.monitor.beginRun()
	if p.conn.Encode(&run) != nil {
		return p.findExitCause()
	}
	return nil
}

func (r *runner) handleCall(ctx context.Context, call protocol.Call, tx *transaction) *protocol.Reply {
	var reply protocol.Reply
	switch call.Operation {
	case protocol.ReadValue:
		reply.Value = tx.readValue(ctx, call.Text)
	case protocol.Lock:
		defer r.process.monitor.pause()()
		tx.acquireLock(ctx)
	case protocol.BeginAppend:
		defer r.process.monitor.pause()()
		tx.beginAppend(ctx, call.Text)
	case protocol.CreateMetric:
		var err error
		if reply.MetricIndex, err = r.host.Metrics.findOrCreateSeries(*call.Metric); err != nil {
			reply.Error = err.Error()
		}
	case protocol.CountMarks:
		reply.MarkCount = r.host.Metrics.countMarks(call.MetricIndex)
	}
	reply.Abort = tx.storeError != nil
	return &reply
}

func (r *runner) startProcess(ctx context.Context) (err error) {
	r.process, err = startProcess(protocol.Settings{
		ScriptPath:    r.script.path,
		FileDirectory: r.directory,
		IsEndpoint:    r.isEndpoint,
		TimeLimit:     r.host.TimeLimit,
		MemoryLimit:   r.host.MemoryLimit,
		LogDebug:      slog.Default().Enabled(ctx, slog.LevelDebug),
	})
	if err == nil && !r.host.addProcess(r.process) {
		return errors.New("the script host is closed")
	}
	return err
}

func (r *runner) stopProcess() {
	if r.process != nil {
		r.process.kill()
		r.host.removeProcess(r.process)
		r.process = nil
	}
}
