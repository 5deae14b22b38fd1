package interpreter

import (
	"slices"

	lua "github.com/mmcdole/lunar"

	"github.com/wikiflow/wikiflow/internal/script/protocol"
)

// newMessageModule creates aidp.message.
func (in *interpreter) newMessageModule() *lua.Table {
	return in.newModule(functions{"get": in.getMessages, "rollback": in.rollBackMessages})
}

func (in *interpreter) getMessages(frame lua.Frame) lua.Outcome {
	run := in.current
	if run.messageTable == nil {
		rows := make([]any, len(run.Messages))
		for i, message := range run.Messages {
			rows[i] = []any{message.ID, message.Topic, message.Body}
		}
		run.messageTable = must(in.state.NewTableFrom(rows))
	}
	return frame.ReturnValue(run.messageTable.Value())
}

func (in *interpreter) rollBackMessages(frame lua.Frame) lua.Outcome {
	ids, ok := frame.Table(0)
	if !ok {
		frame.ThrowArgTypeError(0, lua.TableKind)
	}
	run, matchCount := in.current, 0
	for _, id := range iterateTable(ids) {
		index := slices.IndexFunc(run.Messages, func(message protocol.Message) bool { return message.ID == id.String() })
		if index >= 0 {
			run.result.RolledBack = append(run.result.RolledBack, index)
			matchCount++
		}
	}
	return frame.ReturnNumber(float64(matchCount))
}
