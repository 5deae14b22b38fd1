package interpreter

import (
	"strings"
	"time"

	lua "github.com/mmcdole/lunar"

	"github.com/wikiflow/wikiflow/internal/script/protocol"
)

const metricUpdateBatchSize = 1024

// newMetricsObject creates the result of aidp.metrics(). The metrics themselves are in the parent.
func (in *interpreter) newMetricsObject() *lua.Table {
	return in.newObject(functions{
		"counter": in.newMetricConstructor(protocol.Counter, func(index int) functions {
			return functions{"add": in.newUpdateFunction(index, 1), "dec": in.newUpdateFunction(index, -1)}
		}),
		"meters": in.newMetricConstructor(protocol.Meter, in.newMeterMethods),
		"histograms": in.newMetricConstructor(protocol.Histogram, func(index int) functions {
			return functions{"update": in.newUpdateFunction(index, 1)}
		}),
		"timers": in.newMetricConstructor(protocol.Timer, func(index int) functions {
			return functions{"set_timer": in.newUpdateFunction(index, 1)}
		}),
		"timer": returnConstant(in.newStopwatch().Value()),
	})
}

// newMetricConstructor creates a function that takes a module and a name, and returns an object for that metric.
func (in *interpreter) newMetricConstructor(kind protocol.MetricKind, newMethods func(metricIndex int) functions) lua.NativeFunc {
	objects := map[protocol.MetricName]*lua.Table{}
	return func(frame lua.Frame) lua.Outcome {
		name := protocol.MetricName{Kind: kind, Module: getLabel(frame, 1), Name: getLabel(frame, 2)}
		if objects[name] == nil {
			reply := in.callParentOrRaise(frame, protocol.Call{Operation: protocol.CreateMetric, Metric: new(name)})
			methods := newMethods(reply.MetricIndex)
			methods["module_name"] = returnConstant(lua.String(name.Module))
			methods["metric_name"] = returnConstant(lua.String(name.Name))
			objects[name] = in.newObject(methods)
		}
		return frame.ReturnValue(objects[name].Value())
	}
}

func getLabel(frame lua.Frame, index int) string {
	label := getText(frame, index)
	if len(label) > maxNameBytes {
		raiseError(frame, "the metric's module or name exceeds the limit of %d bytes", maxNameBytes)
	}
	return strings.ToValidUTF8(label, "?")
}

func (in *interpreter) newUpdateFunction(metricIndex int, sign float64) lua.NativeFunc {
	return func(frame lua.Frame) lua.Outcome {
		in.parent.updateMetric(metricIndex, sign*getNumber(frame, 1))
		return frame.Return()
	}
}

func (in *interpreter) newMeterMethods(metricIndex int) functions {
	return functions{
		"mark": func(frame lua.Frame) lua.Outcome {
			in.parent.updateMetric(metricIndex, 1)
			return frame.Return()
		},
		"get_count": func(frame lua.Frame) lua.Outcome {
			reply := in.callParentOrRaise(frame, protocol.Call{Operation: protocol.CountMarks, MetricIndex: metricIndex})
			return frame.ReturnNumber(float64(reply.MarkCount))
		},
	}
}

func (in *interpreter) newStopwatch() *lua.Table {
	startedAt := time.Now()
	return in.newObject(functions{
		"start": func(frame lua.Frame) lua.Outcome {
			startedAt = time.Now()
			return frame.Return()
		},
		"stop": func(frame lua.Frame) lua.Outcome { return frame.ReturnNumber(time.Since(startedAt).Seconds() * 1000) },
	})
}

func (p *parent) updateMetric(metricIndex int, amount float64) {
	p.metricUpdates = append(p.metricUpdates, protocol.MetricUpdate{MetricIndex: metricIndex, Amount: amount})
	if len(p.metricUpdates) == metricUpdateBatchSize {
		p.send(protocol.Call{Operation: protocol.UpdateMetrics})
	}
}
