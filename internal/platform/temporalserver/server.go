// Package temporalserver runs an embedded Temporal server on a SQLite database. Start with [Start].
//
// It is the only package that imports the server, which takes minutes to compile. Only cmd/wikiflow imports it; other
// packages use the interface in package embedded.
package temporalserver

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	uiserver "github.com/temporalio/ui-server/v2/server"
	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/dynamicconfig"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/temporal"

	"github.com/wikiflow/wikiflow/internal/platform/temporalserver/embedded"
)

const (
	// The server has no authentication, so it listens only on the loopback address.
	loopbackIP  = "127.0.0.1"
	clusterName = "wikiflow"
)

// services omits Temporal's worker service. It is required only for archival, batch jobs and schedules, and its pollers
// would use CPU in an idle process.
var services = []primitives.ServiceName{primitives.FrontendService, primitives.HistoryService, primitives.MatchingService}

// Server is a running Temporal server.
type Server struct {
	address string
	server  temporal.Server
	ui      *uiserver.Server
}

// Start creates or upgrades the database if necessary, and starts a server on free loopback ports.
func Start(ctx context.Context, opts embedded.Options) (embedded.Server, error) {
	if err := ensureDatabase(ctx, opts.DatabasePath, opts.KeywordAttributes); err != nil {
		return nil, err
	}
	ports, err := findFreePorts(len(services))
	if err != nil {
		return nil, err
	}
	cfg := newBaseConfig(opts.DatabasePath)
	hosts := map[primitives.ServiceName]static.Hosts{}
	var serviceNames []string
	for i, service := range services {
		cfg.Services[string(service)] = config.Service{RPC: config.RPC{GRPCPort: ports[i], BindOnIP: loopbackIP}}
		hosts[service] = static.SingleLocalHost(net.JoinHostPort(loopbackIP, strconv.Itoa(ports[i])))
		serviceNames = append(serviceNames, string(service))
	}
	address := hosts[primitives.FrontendService].Self
	// Temporal requires an address for the worker service even if that service does not run.
	hosts[primitives.WorkerService] = static.SingleLocalHost(address)
	cfg.PublicClient.HostPort = address
	cfg.ClusterMetadata.ClusterInformation = map[string]cluster.ClusterInformation{
		clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: address},
	}

	server, err := temporal.NewServer(
		temporal.WithConfig(cfg),
		temporal.ForServices(serviceNames),
		temporal.WithStaticHosts(hosts),
		temporal.WithLogger(logger{opts.Logger, opts.OnFailure, opts.OnWriteFailure}),
		temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
		temporal.WithAuthorizer(authorization.NewNoopAuthorizer()),
		temporal.WithDynamicConfigClient(newDynamicConfig(opts.LongLived)),
	)
	if err != nil {
		return nil, fmt.Errorf("set up the embedded Temporal server: %w", err)
	}
	if err := server.Start(); err != nil {
		return nil, fmt.Errorf("start the embedded Temporal server: %w", err)
	}
	return &Server{address: address, server: server}, nil
}

// Address returns the host:port that clients dial.
func (s *Server) Address() string { return s.address }

// Stop shuts down the server. It waits up to a second for calls in progress, so stop the workers first.
func (s *Server) Stop() error {
	if s.ui != nil {
		s.ui.Stop()
	}
	return s.server.Stop()
}

func newBaseConfig(file string) *config.Config {
	const store = "sqlite"
	cfg := &config.Config{
		Persistence: config.Persistence{
			DefaultStore:     store,
			VisibilityStore:  store,
			NumHistoryShards: 1, // The shard count cannot change after the first start.
			DataStores:       map[string]config.DataStore{store: {SQL: newSQLConfig(file)}},
		},
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        clusterName,
			CurrentClusterName:       clusterName,
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		Services:            map[string]config.Service{},
	}
	cfg.Global.Membership = config.Membership{MaxJoinDuration: 30 * time.Second, BroadcastAddress: loopbackIP}
	return cfg
}

// newDynamicConfig returns settings that tune the server for a single process.
func newDynamicConfig(longLived bool) dynamicconfig.StaticClient {
	ackInterval := 40 * time.Millisecond
	if longLived {
		ackInterval = 5 * time.Second
	}
	return dynamicconfig.StaticClient{
		// The version check would contact version-info.temporal.io.
		dynamicconfig.EnableServerVersionCheck.Key(): false,
		// With the defaults, a task waits up to 50 ms to be read, and then waits for a poller on its partition.
		dynamicconfig.TransferProcessorMaxPollRPS.Key():         1000,
		dynamicconfig.MatchingNumTaskqueueReadPartitions.Key():  1,
		dynamicconfig.MatchingNumTaskqueueWritePartitions.Key(): 1,
		// Without this setting, a stopping worker can receive a task, which the next worker gets only after a timeout.
		dynamicconfig.EnableCancelWorkerPollsOnShutdown.Key(): true,
		// Completed tasks are deleted only at this interval, and not at shutdown. A short command would exit before the
		// default interval elapses, so each command would reprocess the tasks of all earlier commands.
		dynamicconfig.TransferProcessorUpdateAckInterval.Key():   ackInterval,
		dynamicconfig.TimerProcessorUpdateAckInterval.Key():      ackInterval,
		dynamicconfig.VisibilityProcessorUpdateAckInterval.Key(): ackInterval,
	}
}

// findFreePorts returns count distinct free ports. It keeps each listener open until it returns, so that no port
// repeats.
func findFreePorts(count int) ([]int, error) {
	ports := make([]int, count)
	for i := range ports {
		listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.ParseIP(loopbackIP)})
		if err != nil {
			return nil, fmt.Errorf("find a port for the embedded Temporal server: %w", err)
		}
		defer listener.Close()
		ports[i] = int(listener.Addr().(*net.TCPAddr).AddrPort().Port())
	}
	return ports, nil
}
