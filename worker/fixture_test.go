package worker

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/operatorservice/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"

	"github.com/wikiflow/wikiflow/internal/app"
	"github.com/wikiflow/wikiflow/internal/mirror/catalog"
	"github.com/wikiflow/wikiflow/internal/platform/datadir"
	"github.com/wikiflow/wikiflow/internal/wiki"
	"github.com/wikiflow/wikiflow/workflows"
)

var (
	testTarget   = wiki.SyncTarget{Wiki: "wiki.example.org", PageID: 1, Title: "Finch"}
	testMirrorID = workflows.GetMirrorID(testTarget.PageKey)
)

// openOptions opens the data directory at path as a separate process would, and closes it when the test ends.
func openOptions(t *testing.T, path string) Options {
	t.Helper()
	dir, err := datadir.Open(t.Context(), path, datadir.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, dir.Close()) })
	return Options{
		Dir:       dir,
		Store:     app.NewStore(dir.DB, dir.Coordinator),
		Version:   "test",
		OnFailure: func(err error) { t.Error("unexpected runtime failure:", err) },
	}
}

// fixture is a Runtime with a real store and a fake Temporal client.
type fixture struct {
	*Runtime
	t        *testing.T
	temporal *fakeClient
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	t.Parallel()
	temporal := &fakeClient{queuesByID: map[string]string{}}
	r := newRuntime(openOptions(t, filepath.Join(t.TempDir(), "data")))
	r.client = temporal
	return fixture{Runtime: r, t: t, temporal: temporal}
}

// addOtherOwner records a second process as an owner of the workflow id. The returned function simulates its exit.
func (f fixture) addOtherOwner(id string) (removeProcess func()) {
	other := openOptions(f.t, f.opts.Dir.Path).Dir
	require.NoError(f.t, other.Coordinator.AddWorkflowOwner(f.t.Context(), id))
	return func() { require.NoError(f.t, f.opts.Store.Coordinator.RemoveProcess(f.t.Context(), other.ProcessID)) }
}

// isOwner reports whether the fixture's process is recorded as an owner of the workflow id.
func (f fixture) isOwner(id string) bool {
	isOwner, err := openOptions(f.t, f.opts.Dir.Path).Store.Coordinator.HasOtherWorkflowOwner(f.t.Context(), id)
	require.NoError(f.t, err)
	return isOwner
}

func (f fixture) addSyncingMirror() {
	require.NoError(f.t, f.opts.Store.Mirrors.AddMirror(f.t.Context(), testTarget))
	require.NoError(f.t, f.opts.Store.Mirrors.BeginSync(f.t.Context(), testTarget, true))
}

func (f fixture) getMirror() catalog.Mirror {
	m, err := f.opts.Store.Mirrors.GetMirror(f.t.Context(), testTarget.PageKey)
	require.NoError(f.t, err)
	return m
}

// fakeClient implements the client methods that Runtime calls. It is not safe for concurrent use.
type fakeClient struct {
	client.Client
	// queuesByID contains the task queue of each running workflow.
	queuesByID map[string]string
	// calls records each state-changing request that has succeeded.
	calls []string
	// closeErr is returned by CancelWorkflow and TerminateWorkflow.
	closeErr error
	// rejectsAttributes is set until AddSearchAttributes succeeds, which it does if addAttributesErr is nil.
	rejectsAttributes bool
	addAttributesErr  error
	lastStartOptions  client.StartWorkflowOptions
}

func (c *fakeClient) DescribeWorkflowExecution(
	_ context.Context, id, _ string,
) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	queue, isRunning := c.queuesByID[id]
	if !isRunning {
		return nil, serviceerror.NewNotFound(id)
	}
	info := &workflowpb.WorkflowExecutionInfo{Status: enums.WORKFLOW_EXECUTION_STATUS_RUNNING, TaskQueue: queue}
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: info}, nil
}

func (c *fakeClient) ExecuteWorkflow(
	_ context.Context, options client.StartWorkflowOptions, workflowType any, _ ...any,
) (client.WorkflowRun, error) {
	if c.rejectsAttributes && options.TypedSearchAttributes.Size() > 0 {
		return nil, serviceerror.NewInvalidArgument("search attribute Wiki is not defined")
	}
	c.queuesByID[options.ID] = options.TaskQueue
	c.lastStartOptions = options
	c.calls = append(c.calls, "start "+workflowType.(string))
	return fakeRun{}, nil
}

func (c *fakeClient) SignalWithStartWorkflow(
	ctx context.Context, _, _ string, _ any, options client.StartWorkflowOptions, workflowType any, _ ...any,
) (client.WorkflowRun, error) {
	if _, isRunning := c.queuesByID[options.ID]; isRunning {
		c.calls = append(c.calls, "signal")
		return fakeRun{}, nil
	}
	return c.ExecuteWorkflow(ctx, options, workflowType)
}

func (c *fakeClient) CancelWorkflow(_ context.Context, id, _ string) error {
	return c.closeWorkflow("cancel", id)
}

func (c *fakeClient) TerminateWorkflow(_ context.Context, id, _, _ string, _ ...any) error {
	return c.closeWorkflow("terminate", id)
}

func (c *fakeClient) closeWorkflow(call, id string) error {
	if c.closeErr != nil {
		return c.closeErr
	}
	if _, isRunning := c.queuesByID[id]; !isRunning {
		return serviceerror.NewNotFound(id)
	}
	delete(c.queuesByID, id)
	c.calls = append(c.calls, call)
	return nil
}

func (c *fakeClient) GetWorkflow(context.Context, string, string) client.WorkflowRun {
	return fakeRun{}
}

func (c *fakeClient) OperatorService() operatorservice.OperatorServiceClient {
	return fakeOperatorClient{parent: c}
}

type fakeOperatorClient struct {
	operatorservice.OperatorServiceClient
	parent *fakeClient
}

func (fakeOperatorClient) ListSearchAttributes(
	context.Context, *operatorservice.ListSearchAttributesRequest, ...grpc.CallOption,
) (*operatorservice.ListSearchAttributesResponse, error) {
	return &operatorservice.ListSearchAttributesResponse{}, nil
}

func (c fakeOperatorClient) AddSearchAttributes(
	context.Context, *operatorservice.AddSearchAttributesRequest, ...grpc.CallOption,
) (*operatorservice.AddSearchAttributesResponse, error) {
	c.parent.rejectsAttributes = c.parent.addAttributesErr != nil
	return &operatorservice.AddSearchAttributesResponse{}, c.parent.addAttributesErr
}

// fakeRun is a workflow run whose Get calls getResult. If getResult is nil, the run has completed successfully.
type fakeRun struct {
	client.WorkflowRun
	getResult func(context.Context) error
}

func (r fakeRun) Get(ctx context.Context, _ any) error {
	if r.getResult == nil {
		return nil
	}
	return r.getResult(ctx)
}
