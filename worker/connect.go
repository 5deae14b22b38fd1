package worker

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/converter"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/wikiflow/wikiflow/internal/platform/clock"
	"github.com/wikiflow/wikiflow/internal/platform/retry"
	"github.com/wikiflow/wikiflow/internal/platform/temporalserver/embedded"
)

const (
	connectTimeout = 10 * time.Second
	// redialInterval is the time between attempts to connect to an external server.
	redialInterval = 2 * time.Second
	// readinessPollInterval is the time between attempts of the first call to the embedded server.
	readinessPollInterval = 5 * time.Millisecond
)

// loadExternalOptions returns the client options for the external server that address or the environment selects.
// isExternal is false if neither selects one. TLS settings and API keys come from Temporal's environment variables and profiles.
func loadExternalOptions(address string) (options client.Options, isExternal bool, err error) {
	if cmp.Or(address, os.Getenv("TEMPORAL_ADDRESS"), os.Getenv("TEMPORAL_PROFILE"), os.Getenv("TEMPORAL_CONFIG_FILE")) == "" {
		return client.Options{}, false, nil
	}
	if options, err = envconfig.LoadDefaultClientOptions(); err != nil {
		return client.Options{}, false, fmt.Errorf("load the Temporal client configuration: %w", err)
	}
	options.HostPort = cmp.Or(address, options.HostPort, client.DefaultHostPort)
	options.Namespace = cmp.Or(options.Namespace, client.DefaultNamespace)
	return options, true, nil
}

// dialServer returns a client for r.target. externalOptions is the result of loadExternalOptions.
func (r *Runtime) dialServer(ctx context.Context, externalOptions client.Options) (_ client.Client, err error) {
	if r.target.Embedded {
		return r.dialEmbeddedServer()
	}
	if externalOptions.HostPort == "" {
		// This command selects no server, so it uses the leader's external server.
		if externalOptions, _, err = loadExternalOptions(r.target.Address); err != nil {
			return nil, err
		}
		externalOptions.Namespace = r.target.Namespace
	}
	return r.dialExternalServer(ctx, externalOptions)
}

// dialEmbeddedServer returns a client that connects on first use, because the leader may be exiting.
// The client reconnects to the server of each new leader, and its calls wait until one is available.
func (r *Runtime) dialEmbeddedServer() (client.Client, error) {
	options := client.Options{HostPort: "passthrough:///embedded", Namespace: embedded.Namespace}
	options.ConnectionOptions.GetSystemInfoTimeout = time.Minute
	options.ConnectionOptions.DialOptions = []grpc.DialOption{
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", *r.embeddedAddress.Load())
		}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: leaderPollInterval, Multiplier: 1, MaxDelay: leaderPollInterval},
			MinConnectTimeout: connectTimeout,
		}),
		grpc.WithChainUnaryInterceptor(retryFirstCall),
	}
	return client.NewLazyClient(r.addCommonOptions(options))
}

// dialExternalServer fails in a command if the server is unreachable.
// In the service it retries until ctx ends, and the service continues to store events in the meantime.
func (r *Runtime) dialExternalServer(ctx context.Context, options client.Options) (client.Client, error) {
	options = r.addCommonOptions(options)
	options.ConnectionOptions.DialOptions = []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{
		Backoff:           backoff.Config{BaseDelay: 200 * time.Millisecond, Multiplier: 1.5, MaxDelay: redialInterval},
		MinConnectTimeout: connectTimeout,
	})}
	var errorLogger retry.ErrorLogger
	for {
		temporalClient, err := client.DialContext(ctx, options)
		if err == nil {
			return temporalClient, nil
		}
		err = fmt.Errorf("cannot reach Temporal at %s: %w", options.HostPort, err)
		if !r.isService() || clock.Sleep(ctx, redialInterval) != nil {
			return nil, err
		}
		errorLogger.Log(ctx, err, "waiting for Temporal")
	}
}

func (r *Runtime) addCommonOptions(options client.Options) client.Options {
	logger := sdkLogger{alerts: r.opts.Alerts}
	options.Logger = logger
	options.DataConverter = reportingConverter{DataConverter: converter.GetDefaultDataConverter(), logger: logger}
	if r.opts.Metrics != nil {
		options.MetricsHandler = newSDKMetrics(r.opts.Metrics)
	}
	if r.opts.DiskMonitor != nil {
		options.Interceptors = append(options.Interceptors, &diskInterceptor{monitor: r.opts.DiskMonitor, commandQueue: r.getSharedQueue()})
	}
	return options
}

// retryFirstCall is a gRPC interceptor that retries GetSystemInfo while the server is starting or the leader is changing.
// GetSystemInfo is the SDK's first call, and the only one that the SDK does not retry.
func retryFirstCall(
	ctx context.Context, method string, request, response any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption,
) error {
	for {
		err := invoke(ctx, method, request, response, conn, opts...)
		isRetryable := method == workflowservice.WorkflowService_GetSystemInfo_FullMethodName && status.Code(err) == codes.Unavailable
		if !isRetryable || clock.Sleep(ctx, readinessPollInterval) != nil {
			return err
		}
	}
}
