package worker

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/namespace/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/temporalserver/embedded"
)

const (
	takeoverTimeout = 30 * time.Second
	emptyPollDelay  = 20 * time.Millisecond
)

// fakeServer is a loopback gRPC server with the part of Temporal's API that an idle worker calls. It never has a task.
type fakeServer struct {
	workflowservice.UnimplementedWorkflowServiceServer
	address    string
	grpcServer *grpc.Server
}

func startFakeServer(ctx context.Context, _ embedded.Options) (embedded.Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &fakeServer{address: listener.Addr().String(), grpcServer: grpc.NewServer()}
	workflowservice.RegisterWorkflowServiceServer(s.grpcServer, s)
	healthServer := health.NewServer()
	healthServer.SetServingStatus(workflowservice.WorkflowService_ServiceDesc.ServiceName, grpc_health_v1.HealthCheckResponse_SERVING)
	grpc_health_v1.RegisterHealthServer(s.grpcServer, healthServer)
	go func() { _ = s.grpcServer.Serve(listener) }()
	return s, nil
}

func (s *fakeServer) Address() string { return s.address }

func (s *fakeServer) StartUI(int) (string, error) { return "", errors.New("address already in use") }

func (s *fakeServer) Stop() error {
	s.grpcServer.Stop()
	return nil
}

func (s *fakeServer) DescribeNamespace(
	context.Context, *workflowservice.DescribeNamespaceRequest,
) (*workflowservice.DescribeNamespaceResponse, error) {
	return &workflowservice.DescribeNamespaceResponse{NamespaceInfo: &namespace.NamespaceInfo{}}, nil
}

func (s *fakeServer) PollWorkflowTaskQueue(
	ctx context.Context, _ *workflowservice.PollWorkflowTaskQueueRequest,
) (*workflowservice.PollWorkflowTaskQueueResponse, error) {
	return &workflowservice.PollWorkflowTaskQueueResponse{}, clock.Sleep(ctx, emptyPollDelay)
}

func (s *fakeServer) PollActivityTaskQueue(
	ctx context.Context, _ *workflowservice.PollActivityTaskQueueRequest,
) (*workflowservice.PollActivityTaskQueueResponse, error) {
	return &workflowservice.PollActivityTaskQueueResponse{}, clock.Sleep(ctx, emptyPollDelay)
}

// newDataDirectory returns the path of a new data directory. It also clears Temporal's environment variables,
// so that the test connects only to its own servers.
func newDataDirectory(t *testing.T) string {
	for _, name := range []string{"TEMPORAL_ADDRESS", "TEMPORAL_PROFILE", "TEMPORAL_CONFIG_FILE", "TEMPORAL_NAMESPACE"} {
		t.Setenv(name, "")
	}
	return filepath.Join(t.TempDir(), "data")
}

// startRuntime starts a runtime with a fake embedded server. The test's cleanup calls stop, which is idempotent.
func startRuntime(t *testing.T, opts Options) (r *Runtime, stop func()) {
	t.Helper()
	opts.StartServer = startFakeServer
	r, err := Start(t.Context(), opts)
	require.NoError(t, err)
	stop = sync.OnceFunc(r.Stop)
	t.Cleanup(stop)
	return r, stop
}

func startExternalServer(t *testing.T) (address string) {
	server, err := startFakeServer(t.Context(), embedded.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { _ = server.Stop() })
	return server.Address()
}

func TestStart_FollowerTakesOverWhenLeaderStops(t *testing.T) {
	path := newDataDirectory(t)
	leader, stopLeader := startRuntime(t, openOptions(t, path))
	follower, _ := startRuntime(t, openOptions(t, path))
	isLeader := func(r *Runtime) bool {
		announced, ok := r.opts.Dir.GetLeader()
		return ok && announced.ProcessID == r.opts.Dir.ProcessID
	}
	require.True(t, isLeader(leader))
	require.NoError(t, follower.Ping(t.Context()))

	stopLeader()
	require.Eventually(t, func() bool { return isLeader(follower) }, takeoverTimeout, leaderPollInterval)
	require.Eventually(t, func() bool { return follower.Ping(t.Context()) == nil }, takeoverTimeout, leaderPollInterval)
}

func TestStart_FollowerUsesExternalServerOfLeader(t *testing.T) {
	path := newDataDirectory(t)
	opts := openOptions(t, path)
	opts.TemporalAddress = startExternalServer(t)
	leader, _ := startRuntime(t, opts)
	require.Nil(t, leader.server)

	follower, _ := startRuntime(t, openOptions(t, path))
	require.Equal(t, opts.TemporalAddress, follower.target.Address)
	require.NoError(t, follower.Ping(t.Context()))
}

func TestStart_RejectsServerThatDiffersFromLeader(t *testing.T) {
	path := newDataDirectory(t)
	startRuntime(t, openOptions(t, path))
	opts := openOptions(t, path)
	opts.TemporalAddress = startExternalServer(t)
	_, err := Start(t.Context(), opts)
	require.ErrorContains(t, err, "in use by a process on another Temporal server")
}

func TestStart_ReleasesLeaderLockOnError(t *testing.T) {
	path := newDataDirectory(t)
	expected := errors.New("the database is damaged")
	opts := openOptions(t, path)
	opts.StartServer = func(context.Context, embedded.Options) (embedded.Server, error) { return nil, expected }
	_, err := Start(t.Context(), opts)
	require.ErrorIs(t, err, expected)

	next, _ := startRuntime(t, openOptions(t, path))
	require.NotNil(t, next.server)
}

func TestStart_ContinuesWithoutWebUI(t *testing.T) {
	opts := openOptions(t, newDataDirectory(t))
	opts.UIPort = 8233
	r, _ := startRuntime(t, opts)
	require.NoError(t, r.Ping(t.Context()))
}
