package harness

import (
	"encoding/json/v2"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/wikiflow/wikiflow/internal/app"
)

// GetStatus returns the output of "wikiflow status".
func (w *Wikiflow) GetStatus() (status app.Status) {
	w.tb.Helper()
	require.NoError(w.tb, json.Unmarshal([]byte(w.Run("status", "--json").Out.String()), &status))
	return status
}

// GetRuleStatus returns the status of the named rule, which must exist.
func (w *Wikiflow) GetRuleStatus(name string) app.RuleStatus {
	w.tb.Helper()
	rules := w.GetStatus().Rules
	return rules[slices.IndexFunc(rules, func(r app.RuleStatus) bool { return r.Name == name })]
}

// PostEvents sends events to the intake at address in EventBus's format, and reports whether the intake acknowledged them.
func PostEvents(address string, events ...string) bool {
	body := strings.NewReader("[" + strings.Join(events, ",") + "]")
	//nolint:noctx // The server stops when the test ends.
	response, err := http.Post("http://"+address+"/v1/events", "application/json", body)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusCreated
}

// BuildExampleScriptsConfig returns a configuration that uses the scripts in deploy/scripts: count.lua as the rule
// "count" on the topic "test", and report.lua as the HTTP handler.
func BuildExampleScriptsConfig(tb testing.TB) string {
	directory, err := filepath.Abs("../deploy/scripts")
	require.NoError(tb, err)
	return "scripts: {http: '" + directory + "/report.lua'}\n" +
		"rules: [{name: count, topic: test, taskType: lua, script: '" + directory + "/count.lua'}]\n"
}
