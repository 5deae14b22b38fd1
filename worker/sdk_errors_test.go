package worker

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/testsuite"

	"github.com/wikiflow/wikiflow/internal/config"
	"github.com/wikiflow/wikiflow/internal/platform/alert"
)

func TestSDKLogger_AlertsOnPanicsAndDecodingErrors(t *testing.T) {
	t.Parallel()
	registry := prometheus.NewRegistry()
	logger := sdkLogger{alerts: alert.New(config.Alerts{}, nil, registry)}
	requireAlertCount := func(expected float64) {
		t.Helper()
		families, err := registry.Gather()
		require.NoError(t, err)
		var count float64
		for _, metric := range families[0].GetMetric() {
			count += metric.GetCounter().GetValue()
		}
		require.InDelta(t, expected, count, 0)
	}

	payloads, err := converter.GetDefaultDataConverter().ToPayloads("text")
	require.NoError(t, err)
	dataConverter := reportingConverter{converter.GetDefaultDataConverter(), logger}
	require.Error(t, dataConverter.FromPayloads(payloads, new(int)))
	requireAlertCount(1)
	require.NoError(t, dataConverter.FromPayloads(payloads, new(string)))
	logger.Error("Activity error.")
	requireAlertCount(1)

	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(logger)
	env := suite.NewTestActivityEnvironment()
	panicInActivity := func() error { panic("a defect") }
	env.RegisterActivity(panicInActivity)
	_, err = env.ExecuteActivity(panicInActivity)
	require.Error(t, err)
	requireAlertCount(2)
}
