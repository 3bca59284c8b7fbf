package database

import (
	"crypto/tls"
	"crypto/x509"
	"net/url"
	"os"
)

// mysqlTLS is how a connection to MySQL is secured.
type mysqlTLS struct {
	// config is nil for no TLS.
	config *tls.Config
	// optional lets a server that offers no TLS be used without.
	optional bool
}

// takeMySQLTLS removes the TLS parameters from params. It knows the mysql
// client's (ssl-mode, ssl-ca, ssl-cert, ssl-key), libpq's and the driver's tls.
func takeMySQLTLS(params url.Values, host string) (mysqlTLS, error) {
	mode := fold(takeParam(params, "sslmode", "tls"))
	caFile := takeParam(params, "sslca", "sslrootcert")
	certFile := takeParam(params, "sslcert")
	keyFile := takeParam(params, "sslkey")

	config := &tls.Config{ServerName: host}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return mysqlTLS{}, badURL("names an ssl-ca that cannot be read: %v", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return mysqlTLS{}, badURL("names an ssl-ca, %q, that holds no certificate: give a PEM file", caFile)
		}
	}
	if certFile != "" || keyFile != "" {
		pair, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			return mysqlTLS{}, badURL("needs both ssl-cert and ssl-key, as PEM files that belong together: %v", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}

	switch {
	case mode == "" && caFile != "":
		mode = "verifyidentity"
	case mode == "" && certFile != "":
		mode = "required"
	}
	switch mode {
	case "disabled", "disable", "false":
		return mysqlTLS{}, nil
	case "", "preferred", "prefer":
		skipHostName(config)
		return mysqlTLS{config: config, optional: true}, nil
	case "required", "require", "skipverify":
		skipHostName(config)
	case "verifyca":
		if caFile == "" {
			return mysqlTLS{}, badURL("asks for VERIFY_CA and names no authority: add ssl-ca=FILE, or use ssl-mode=VERIFY_IDENTITY")
		}
		skipHostName(config)
	case "verifyidentity", "verifyfull", "true":
	default:
		return mysqlTLS{}, badURL("has an unknown ssl-mode: use DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")
	}
	return mysqlTLS{config: config}, nil
}

// skipHostName accepts a server of any name. An authority that the URL names
// is checked all the same.
func skipHostName(config *tls.Config) {
	config.InsecureSkipVerify = true
	roots := config.RootCAs
	if roots == nil {
		return
	}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		intermediates := x509.NewCertPool()
		for _, certificate := range state.PeerCertificates[1:] {
			intermediates.AddCert(certificate)
		}
		_, err := state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: roots, Intermediates: intermediates})
		return err
	}
}
