package database

import (
	"cmp"
	"context"
	"database/sql/driver"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-sql-driver/mysql"
)

func newMySQLConnector(text string) (driver.Connector, error) {
	u, err := parseServerURL(text)
	if err != nil {
		return nil, err
	}
	if strings.ContainsAny(u.hosts, "(),") {
		return nil, badURL("must name one host, without tcp(...): write mysql://USER:PASSWORD@HOST:PORT/DATABASE, or add ?socket=PATH")
	}
	if u.database == "" {
		return nil, badURL("names no database: write mysql://USER:PASSWORD@HOST/DATABASE")
	}
	typed := url.URL{Host: u.hosts}
	host := cmp.Or(typed.Hostname(), "localhost")
	network, address := "tcp", net.JoinHostPort(host, cmp.Or(typed.Port(), "3306"))
	if socket := takeParam(u.params, "socket"); socket != "" {
		network, address = "unix", socket
	}
	security, err := takeMySQLTLS(u.params, host)
	if err != nil {
		return nil, err
	}

	if !u.params.Has("interpolateParams") {
		// Without it each query is prepared, run and closed.
		u.params.Set("interpolateParams", "true")
	}
	if u.params.Has("strict") {
		// The driver panics on this one.
		return nil, badURL("has the parameter strict, which the MySQL driver has dropped: remove it")
	}
	// The driver reads charset=a,b without unescaping it.
	config, err := mysql.ParseDSN("/?" + strings.ReplaceAll(u.params.Encode(), "%2C", ","))
	if err != nil {
		return nil, badURL("is not accepted by the MySQL driver: %v", err)
	}
	config.User, config.Passwd, config.DBName = u.user, u.password, u.database
	config.Net, config.Addr = network, address
	config.TLS, config.AllowFallbackToPlaintext = security.config, security.optional
	if config.TLS != nil && len(config.TLS.Certificates) > 0 {
		config.DialFunc = hearingAlerts(new(net.Dialer).DialContext)
	}
	return mysqlConnector{config}, nil
}

// takeParam removes a parameter that may go by several names, in any letter
// case and with any hyphens or underscores, and returns its value.
func takeParam(params url.Values, names ...string) string {
	var value string
	for _, typed := range slices.Sorted(maps.Keys(params)) {
		if slices.Contains(names, fold(typed)) {
			value = params.Get(typed)
			params.Del(typed)
		}
	}
	return value
}

func fold(word string) string {
	return strings.NewReplacer("-", "", "_", "").Replace(strings.ToLower(word))
}

// mysqlConnector limits the whole login. The driver's own time-out ends with
// the dial, and a server that accepts and then hangs would hold it for ever.
type mysqlConnector struct{ config *mysql.Config }

func (mysqlConnector) Driver() driver.Driver { return &mysql.MySQLDriver{} }

func (c mysqlConnector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.config.Timeout, connectTimeout))
	defer cancel()
	var logged loggedCause
	config := c.config.Clone()
	config.Logger = &logged
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	conn, err := connector.Connect(ctx)
	if cause := logged.first.Load(); err != nil && cause != nil {
		return nil, fmt.Errorf("%w: %w", err, *cause)
	}
	return conn, err
}

// loggedCause stands in for the driver's log on standard error. Why a connection
// broke, such as a refused certificate, is told only there.
type loggedCause struct{ first atomic.Pointer[error] }

func (l *loggedCause) Print(values ...any) {
	for _, value := range values {
		if cause, ok := value.(error); ok {
			l.first.CompareAndSwap(nil, &cause)
		}
	}
}
