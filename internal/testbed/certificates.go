package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// ClientName is the common name in the client's certificate.
const ClientName = "certified"

const (
	caFile         = "ca.pem"
	serverCertFile = "server.pem"
	serverKeyFile  = "server.key"
	clientCertFile = "client.pem"
	clientKeyFile  = "client.key"
)

// Authority is a self-signed CA and what it has signed, as paths of PEM files.
// The server's certificate is for 127.0.0.1 and localhost.
type Authority struct {
	CA, ServerCert, ServerKey, ClientCert, ClientKey string
}

// Certificates returns the authority that the database servers use and trust.
func Certificates(t testing.TB) Authority {
	t.Helper()
	files, err := sharedCertificates()
	must(t, err)
	return writeAuthority(t, files)
}

// NewCertificates returns an authority that nobody trusts yet.
func NewCertificates(t testing.TB) Authority {
	t.Helper()
	files, err := issueCertificates()
	must(t, err)
	return writeAuthority(t, files)
}

// ServerTLS is the configuration of a server that demands a client certificate
// from this authority.
func (a Authority) ServerTLS(t testing.TB) *tls.Config {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(a.ServerCert, a.ServerKey)
	must(t, err)
	ca, err := os.ReadFile(a.CA)
	must(t, err)
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(ca)
	return &tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert}
}

var sharedCertificates = sync.OnceValues(issueCertificates)

// serverCertificates returns the files that a server needs, by name.
func serverCertificates() (map[string][]byte, error) {
	files, err := sharedCertificates()
	return map[string][]byte{caFile: files[caFile], serverCertFile: files[serverCertFile], serverKeyFile: files[serverKeyFile]}, err
}

func writeAuthority(t testing.TB, files map[string][]byte) Authority {
	t.Helper()
	// Unlike t.TempDir, this puts nothing of the test's name into a URL.
	dir, err := newDir("certificates")
	must(t, err)
	write := func(name string) string {
		path := filepath.Join(dir, name)
		must(t, os.WriteFile(path, files[name], 0o600))
		return path
	}
	return Authority{
		CA:         write(caFile),
		ServerCert: write(serverCertFile), ServerKey: write(serverKeyFile),
		ClientCert: write(clientCertFile), ClientKey: write(clientKeyFile),
	}
}

func issueCertificates() (map[string][]byte, error) {
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "testbed CA"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}
	server := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	client := &x509.Certificate{Subject: pkix.Name{CommonName: ClientName}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}

	files := map[string][]byte{}
	var caKey *ecdsa.PrivateKey
	for _, c := range []struct {
		template          *x509.Certificate
		certFile, keyFile string
	}{{ca, caFile, "ca.key"}, {server, serverCertFile, serverKeyFile}, {client, clientCertFile, clientKeyFile}} {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		if c.template == ca {
			caKey = key
		}
		c.template.NotBefore, c.template.NotAfter = time.Now().Add(-time.Hour), time.Now().AddDate(0, 0, 7)
		certDER, err := x509.CreateCertificate(rand.Reader, c.template, ca, key.Public(), caKey)
		if err != nil {
			return nil, err
		}
		keyDER, err := x509.MarshalPKCS8PrivateKey(key)
		if err != nil {
			return nil, err
		}
		files[c.certFile] = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
		files[c.keyFile] = pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})
	}
	return files, nil
}
