package worker

import (
	"fmt"
	"log/slog"
	"slices"

	"go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"

	"github.com/wikiflow/wikiflow/internal/platform/alert"
)

// defectMessages are the SDK's log messages for a panic and for non-deterministic workflow code. Temporal retries such
// a task indefinitely, so nothing else would report it.
var defectMessages = []string{"Workflow panic", "Workflow task processing panic.", "Activity panic."}

// sdkLogger logs defects as errors. It logs the SDK's other warnings and errors at debug level, because those failures
// are retried or reach the user as workflow results.
type sdkLogger struct {
	// alerts is nil in a command.
	alerts *alert.Alerter
}

func (sdkLogger) Debug(string, ...any)            {}
func (sdkLogger) Info(string, ...any)             {}
func (sdkLogger) Warn(msg string, keyvals ...any) { slog.Debug("temporal: "+msg, keyvals...) }

func (l sdkLogger) Error(msg string, keyvals ...any) {
	if slices.Contains(defectMessages, msg) {
		l.reportDefect(msg, keyvals...)
	} else {
		slog.Debug("temporal: "+msg, keyvals...)
	}
}

func (l sdkLogger) reportDefect(msg string, keyvals ...any) {
	slog.Error("temporal: "+msg, keyvals...)
	if l.alerts != nil {
		l.alerts.Raise(alert.WorkflowError, fmt.Sprintf("Temporal has reported %q; the log has the details", msg))
	}
}

// reportingConverter reports inputs and results that cannot be decoded, most of which the SDK does not log.
type reportingConverter struct {
	converter.DataConverter
	logger sdkLogger
}

func (c reportingConverter) FromPayload(payload *common.Payload, target any) error {
	return c.report(c.DataConverter.FromPayload(payload, target))
}

func (c reportingConverter) FromPayloads(payloads *common.Payloads, targets ...any) error {
	return c.report(c.DataConverter.FromPayloads(payloads, targets...))
}

func (c reportingConverter) report(err error) error {
	if err != nil {
		c.logger.reportDefect("cannot decode a workflow's data", "error", err)
	}
	return err
}
