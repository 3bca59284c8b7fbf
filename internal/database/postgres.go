package database

import (
	"context"
	"database/sql/driver"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
)

func newPostgresConnector(text string) (driver.Connector, error) {
	u, err := parseServerURL(text)
	if err != nil {
		return nil, err
	}
	if u.user != "" {
		u.params.Set("user", u.user)
	}
	query := strings.ReplaceAll(u.params.Encode(), "+", "%20")
	config, err := pgx.ParseConfig("postgres://" + u.hosts + "/" + url.PathEscape(u.database) + "?" + query)
	if err != nil {
		// pgx quotes the whole URL before the reason, sslpassword included.
		message := err.Error()
		return nil, badURL("is not accepted by the PostgreSQL driver: %s", strings.TrimPrefix(message[strings.LastIndex(message, "`: ")+1:], ": "))
	}
	if u.password != "" {
		config.Password = u.password
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "bprecovery"
	}
	if u.params.Has("sslcert") {
		config.DialFunc = hearingAlerts(config.DialFunc)
	}
	if u.params.Has("default_query_exec_mode") {
		return stdlib.GetConnector(*config), nil
	}

	// This mode encodes values as the default one does, and also takes one round
	// trip, but leaves nothing in a session that the pooler may hand to another.
	unnamed := config.Copy()
	unnamed.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	return &postgresConnector{direct: stdlib.GetConnector(*config), pooled: stdlib.GetConnector(*unnamed), timeout: config.ConnectTimeout}, nil
}

// postgresConnector uses named prepared statements until it meets a pooler.
type postgresConnector struct {
	direct, pooled driver.Connector
	timeout        time.Duration
	metPooler      atomic.Bool
}

func (c *postgresConnector) Driver() driver.Driver { return c.direct.Driver() }

func (c *postgresConnector) Connect(ctx context.Context) (driver.Conn, error) {
	if c.metPooler.Load() {
		return c.pooled.Connect(ctx)
	}
	conn, err := c.direct.Connect(ctx)
	if err != nil {
		return nil, err
	}
	pooler, err := c.isPooler(ctx, conn.(*stdlib.Conn).Conn())
	if err == nil && !pooler {
		return conn, nil
	}
	_ = conn.Close()
	if err != nil {
		return nil, err
	}
	c.metPooler.Store(true)
	return c.pooled.Connect(ctx)
}

// isPooler rests on a pooler having to invent the process id that it gives at
// login, since no one backend will serve the connection.
func (c *postgresConnector) isPooler(ctx context.Context, conn *pgx.Conn) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var backend uint32
	if err := conn.QueryRow(ctx, "SELECT pg_backend_pid()", pgx.QueryExecModeExec).Scan(&backend); err != nil {
		return false, fmt.Errorf("first query on a new connection: %w", err)
	}
	return backend != conn.PgConn().PID(), nil
}
