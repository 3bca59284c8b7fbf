package embedded

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/cluster"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/common/membership/static"
	"go.temporal.io/server/common/metrics"
	"go.temporal.io/server/common/primitives"
	"go.temporal.io/server/common/testing/freeport"
	"go.temporal.io/server/temporal"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

const (
	clusterName = "active"
	namespace   = "default"
	// readyTimeout only has to end a start that will never succeed.
	readyTimeout = 30 * time.Second
)

// services are Temporal's frontend, history, matching and worker services.
type services struct {
	server   temporal.Server
	endCalls context.CancelFunc
}

// startServices returns once the frontend answers on port.
func startServices(ctx context.Context, persistence config.Persistence, port int, logger *zap.Logger) (*services, error) {
	cfg, hosts := serverConfig(persistence, port)
	serving, endCalls := context.WithCancel(context.Background())
	s := &services{endCalls: endCalls}
	quiet := &fatalLogger{logger: logger, serving: serving}
	err := quiet.catch(func() (err error) {
		s.server, err = temporal.NewServer(
			temporal.WithConfig(cfg),
			temporal.ForServices(temporal.DefaultServices),
			// With fixed hosts there is no ring to form, nor dead members of an earlier run to wait out.
			temporal.WithStaticHosts(hosts),
			temporal.WithDynamicConfigClient(tuning()),
			temporal.WithLogger(quiet),
			temporal.WithCustomMetricsHandler(metrics.NoopMetricsHandler),
			temporal.WithAuthorizer(authorization.NewNoopAuthorizer()),
			temporal.WithClaimMapper(func(*config.Config) authorization.ClaimMapper { return authorization.NewNoopClaimMapper() }),
			temporal.WithChainedFrontendGrpcInterceptors(endCallsWith(serving)),
		)
		return err
	})
	if err != nil {
		endCalls()
		// Another program took the port after it was tried.
		if e, ok := errors.AsType[*net.OpError](err); ok && e.Addr != nil && e.Addr.String() == loopback(port) {
			return nil, portError(portSetting, port, e)
		}
		return nil, fmt.Errorf("setting up the embedded Temporal server: %w", err)
	}
	if err = s.server.Start(); err == nil {
		err = awaitFrontend(ctx, loopback(port))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the embedded Temporal server: %w", err), s.stop())
	}
	return s, nil
}

func (s *services) stop() error {
	s.endCalls()
	return s.server.Stop()
}

// endCallsWith ends the frontend's calls when serving ends. Otherwise a stop
// waits a second for long polls. Clients retry a call that ends as unavailable.
func endCallsWith(serving context.Context) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(serving, cancel)()
		response, err := handler(ctx, request)
		if err != nil && serving.Err() != nil {
			return nil, serviceerror.NewUnavailable("the embedded Temporal server is stopping")
		}
		return response, err
	}
}

// serverConfig opens no HTTP, metrics or profiling port. What is left speaks
// gRPC without TLS, which a browser cannot.
func serverConfig(persistence config.Persistence, port int) (*config.Config, map[primitives.ServiceName]static.Hosts) {
	cfg := &config.Config{
		Global:      config.Global{Membership: config.Membership{BroadcastAddress: loopbackIP}},
		Persistence: persistence,
		ClusterMetadata: &cluster.Config{
			FailoverVersionIncrement: 10,
			MasterClusterName:        clusterName,
			CurrentClusterName:       clusterName,
			ClusterInformation: map[string]cluster.ClusterInformation{
				clusterName: {Enabled: true, InitialFailoverVersion: 1, RPCAddress: loopback(port)},
			},
		},
		DCRedirectionPolicy: config.DCRedirectionPolicy{Policy: "noop"},
		PublicClient:        config.PublicClient{HostPort: loopback(port)},
		Services:            map[string]config.Service{},
	}
	hosts := map[primitives.ServiceName]static.Hosts{}
	for _, name := range temporal.DefaultServices {
		servicePort := port
		if name != string(primitives.FrontendService) {
			servicePort = freeport.MustGetFreePort()
		}
		cfg.Services[name] = config.Service{RPC: config.RPC{GRPCPort: servicePort, BindOnIP: loopbackIP}}
		hosts[primitives.ServiceName(name)] = static.SingleLocalHost(loopback(servicePort))
	}
	return cfg, hosts
}

func awaitFrontend(ctx context.Context, address string) error {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	frontend := workflowservice.NewWorkflowServiceClient(conn)
	for {
		_, err := frontend.DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: namespace})
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(context.Cause(ctx), err)
		case <-time.After(5 * time.Millisecond):
		}
	}
}
