package tests

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/bprecovery/bprecovery/internal/testbed"
)

const apiKey = "s3cret-api-key"

func serveTLS(t *testing.T, handler http.Handler, settings *tls.Config) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.EnableHTTP2 = settings, true
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

// guardTemporal returns the address of a proxy that demands TLS, a client certificate and apiKey.
func guardTemporal(t *testing.T, address string, authority testbed.Authority) string {
	var plainHTTP2 http.Protocols
	plainHTTP2.SetUnencryptedHTTP2(true)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address})
	proxy.Transport = &http.Transport{Protocols: &plainHTTP2}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return serveTLS(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if given := r.Header.Get("Authorization"); given != "Bearer "+apiKey {
			w.Header().Set("Content-Type", "application/grpc")
			w.Header().Set("Grpc-Status", strconv.Itoa(int(codes.Unauthenticated)))
			w.Header().Set("Grpc-Message", "unknown key "+given)
			return
		}
		proxy.ServeHTTP(w, r)
	}), authority.ServerTLS(t)).Listener.Addr().String()
}

func TestTemporalOverTLSWithCertificateAndKey(t *testing.T) {
	t.Parallel()
	p, authority, stranger := newProject(t, testbed.SQLite(t)), testbed.Certificates(t), testbed.NewCertificates(t)
	address := guardTemporal(t, p.temporal.Address, authority)
	right := []string{
		"TEMPORAL_ADDRESS=" + address, "TEMPORAL_API_KEY=" + apiKey, "TEMPORAL_TLS_SERVER_CA_CERT_PATH=" + authority.CA,
		"TEMPORAL_TLS_CLIENT_CERT_PATH=" + authority.ClientCert, "TEMPORAL_TLS_CLIENT_KEY_PATH=" + authority.ClientKey,
	}
	ids := p.seed(5, order{})
	for want, wrong := range map[string][]string{
		"TEMPORAL_API_KEY":  {"TEMPORAL_API_KEY=" + apiKey + "-old"},
		"unknown authority": {"TEMPORAL_TLS_SERVER_CA_CERT_PATH=" + stranger.CA},
		"remote error":      {"TEMPORAL_TLS_CLIENT_CERT_PATH=" + stranger.ClientCert, "TEMPORAL_TLS_CLIENT_KEY_PATH=" + stranger.ClientKey},
		"missing.pem":       {"TEMPORAL_TLS_CLIENT_KEY_PATH=missing.pem"},
	} {
		p.env = slices.Concat(right, wrong)
		refused := p.run("worker").want(2)
		wantText(t, refused.stderr, want)
		wantNoText(t, refused.stderr, apiKey)
	}
	wantEqual(t, "calls", len(p.service.calls()), 0)

	p.env = nil
	p.write(".env", strings.Join(right, "\n"))
	done := p.want(0, "recover", "--verbose")
	p.service.wantCalledOnce(ids)
	wantNoText(t, done.stdout+done.stderr+p.want(0, "config").stdout, apiKey)

	p.write(".env", "")
	p.write("temporal.toml", fmt.Sprintf("[profile.live]\naddress = %q\napi_key = %q\n[profile.live.tls]\nserver_ca_cert_path = %q\nclient_cert_path = %q\nclient_key_path = %q\n",
		address, apiKey, authority.CA, authority.ClientCert, authority.ClientKey))
	p.env = []string{"TEMPORAL_CONFIG_FILE=" + filepath.Join(p.dir, "temporal.toml"), "TEMPORAL_PROFILE=live"}
	p.seed(2, order{})
	running := p.startWorker()
	running.awaitLog("2 resumed")
	running.stop()
}

func TestEndpointOverTLS(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("SSL_CERT_FILE adds no authority here")
	}
	p, authority := newProject(t, testbed.SQLite(t)), testbed.Certificates(t)
	settings := authority.ServerTLS(t)
	settings.ClientAuth = tls.NoClientCert
	p.set("endpoints=" + serveTLS(t, p.service, settings).URL)
	ids := p.seed(3, order{})

	wantEqual(t, "stored while the certificate is not trusted", p.recover(3).Stored, 3)
	wantEqual(t, "calls", len(p.service.calls()), 0)
	p.env = append(p.env, "SSL_CERT_FILE="+authority.CA)
	p.recover(0)
	p.service.wantCalledOnce(ids)
}

func TestSecretsAreInNoOutput(t *testing.T) {
	t.Parallel()
	p := newProject(t, testbed.Postgres(t))
	p.set("endpoints="+p.service.URL+"/?key=s3cret-query", "process.away.endpoints="+fmt.Sprintf("http://shop:s3cret-login@127.0.0.1:%d/?key=s3cret-query", testbed.FreePort(t)), "process.away.token=")
	p.seed(2, order{})
	p.seed(1, order{Type: "away"})
	p.service.respond(func(call serviceCall, w http.ResponseWriter) {
		http.Error(w, "refused: "+call.Header.Get("Authorization"), http.StatusInternalServerError)
	})
	var all strings.Builder
	for _, args := range []string{"config", "recover --dry-run", "recover", "status", "failed list", "failed show 1", "sql schema", "failed resubmit --all"} {
		for _, form := range []string{"--verbose", "--json"} {
			r := p.run(append(strings.Fields(args), form)...)
			all.WriteString(r.stdout + r.stderr)
		}
	}
	running := p.startWorker("--verbose")
	running.awaitLog("2 failed, 1 stored")
	all.WriteString(p.want(0, "status", "--json").stdout + running.stop().stderr)
	wantText(t, all.String(), "HTTP 500", "refused", "no connection")
	wantNoText(t, all.String(), "s3cret", databasePassword, documentSecret)
}
