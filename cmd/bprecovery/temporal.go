package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"google.golang.org/grpc/codes"

	"github.com/bprecovery/bprecovery/config"
	"github.com/bprecovery/bprecovery/process"
)

var errNoEmbedded = usage("TEMPORAL_ADDRESS is not set, and this slim build has no embedded Temporal server: set it to a server's HOST:PORT, or use the full build")

// localServer is the embedded Temporal server, which this command runs or has joined.
type localServer struct {
	address, uiURL string
	joined         bool
	stop           func() error
}

func (s *localServer) passURL(report process.Report) string {
	return s.uiURL + "/namespaces/default/workflows/" + url.PathEscape(report.WorkflowID) + "/" + url.PathEscape(report.RunID)
}

// temporalOptions reads the TEMPORAL_* variables and profiles. An empty HostPort stands for the embedded server.
func temporalOptions(env envconfig.EnvLookup, source config.Source) (client.Options, error) {
	options, err := envconfig.LoadClientOptions(envconfig.LoadClientOptionsRequest{EnvLookup: env})
	if err != nil {
		return options, usage("the TEMPORAL_* variables or the Temporal profile cannot be used: %w", err)
	}
	// Requests hold only references, on which gzip spends more time than it saves.
	options.ConnectionOptions.GrpcCompression = &client.GrpcCompressionNone{}
	options.HostPort = strings.TrimSpace(options.HostPort)
	options.Namespace = cmp.Or(strings.TrimSpace(options.Namespace), client.DefaultNamespace)
	switch {
	case strings.HasPrefix(strings.ToLower(options.HostPort), "http:"), strings.HasPrefix(strings.ToLower(options.HostPort), "https:"), strings.Contains(options.HostPort, "@"):
		return options, usage("TEMPORAL_ADDRESS is a URL: write HOST:PORT, such as localhost:7233, and set TEMPORAL_TLS=true for TLS")
	case options.HostPort != "":
	case source == config.SourceTemporal:
		return options, usage("source=temporal needs TEMPORAL_ADDRESS: set it to the HOST:PORT of the server that holds the workflows")
	case slim:
		return options, errNoEmbedded
	// These were meant for a real cluster, and a pause sent elsewhere would stop nothing.
	case options.Namespace != client.DefaultNamespace, options.Credentials != nil, options.ConnectionOptions.TLS != nil:
		return options, usage("TEMPORAL_ADDRESS is not set, but a Temporal namespace, API key or TLS setting is: set the address too, or remove those to use the embedded server")
	}
	return options, nil
}

// reachTemporal returns a usageError where waiting would not help.
func reachTemporal(ctx context.Context, c client.Client, options client.Options) error {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	// The client's own methods retry until the deadline, and then hide the cause.
	_, err := c.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: options.Namespace})
	_, noNamespace := errors.AsType[*serviceerror.NamespaceNotFound](err)
	server := "the Temporal server at " + options.HostPort + " (TEMPORAL_ADDRESS)"
	switch code := serviceerror.ToStatus(err).Code(); {
	case err == nil:
		return nil
	case noNamespace:
		return usage("%s has no namespace %q: set TEMPORAL_NAMESPACE to one that it has", server, options.Namespace)
	case code == codes.Unauthenticated, code == codes.PermissionDenied:
		// The server's words are left out, since they may repeat the key.
		return usage("%s refuses the credentials (%s): check TEMPORAL_API_KEY, TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_NAMESPACE", server, code)
	// gRPC passes on only the text of a failed handshake.
	case strings.Contains(err.Error(), "tls: "):
		return usage("TLS to %s fails: check TEMPORAL_TLS, TEMPORAL_TLS_SERVER_CA_CERT_PATH, TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH (%v)", server, err)
	}
	return fmt.Errorf("%s does not answer: start it, or correct the address and TEMPORAL_TLS (%w)", server, err)
}
