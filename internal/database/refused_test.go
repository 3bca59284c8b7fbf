package database_test

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/bprecovery/bprecovery/internal/database"
	"github.com/bprecovery/bprecovery/internal/testbed"
)

func wantRefused(t *testing.T, url string) {
	t.Helper()
	if err := open(t, url).Ping(); !database.Refused(err) || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("%s: %v, want a refusal that shows no password", url, err)
	}
}

func TestWrongSettingsAreRefused(t *testing.T) {
	test := func(t *testing.T, db *testbed.Database) {
		for _, edit := range []func(*url.URL){
			func(u *url.URL) { u.User = url.UserPassword(u.User.Username(), "SECRET") },
			func(u *url.URL) { u.User = url.UserPassword("stranger", "SECRET") },
			func(u *url.URL) { u.Path = "/missing" },
			func(u *url.URL) { u.RawQuery += "&schema=public" },
		} {
			wantRefused(t, edited(t, db, edit))
		}
	}
	servers(t, test)
	t.Run("pgbouncer", func(t *testing.T) {
		db := testbed.PgBouncer(t, testbed.Postgres(t))
		test(t, db)
		wantRefused(t, edited(t, db, func(u *url.URL) { u.RawQuery = "sslmode=require" }))
	})
}

// MySQL hides that a user is unknown behind a way to log in that it picks at random, even one that it has turned off.
func TestEveryUnknownMySQLUserIsRefused(t *testing.T) {
	db := testbed.MySQL(t)
	for i := range 40 {
		wantRefused(t, edited(t, db, func(u *url.URL) { u.User = url.UserPassword(fmt.Sprint("stranger", i), "SECRET") }))
	}
}

func TestAnOutageIsNoRefusal(t *testing.T) {
	servers(t, func(t *testing.T, db *testbed.Database) {
		t.Parallel()
		wantOutage := func(what, address string) {
			if err := open(t, db.URLAt(address)).Ping(); err == nil || database.Refused(err) {
				t.Errorf("%s: %v, want an error that is no refusal", what, err)
			}
		}
		wantOutage("down", fmt.Sprintf("127.0.0.1:%d", testbed.FreePort(t)))
		proxy := testbed.Proxy(t, db.Address)
		proxy.Cut()
		wantOutage("cut", proxy.Address)
		proxy.Hang()
		wantOutage("hanging", proxy.Address)
		proxy.Heal()
		if err := open(t, db.URLAt(proxy.Address)).Ping(); err != nil {
			t.Error(err)
		}
	})
}

// A pooler whose server is down can decline TLS and then fail the login.
func TestDecliningOptionalTLSIsNoRefusal(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = conn.Read(make([]byte, 1024))
			_, _ = conn.Write([]byte("N"))
			_ = conn.Close()
		}
	}()
	if err := open(t, "postgres://me@"+listener.Addr().String()+"/shop?sslmode=prefer").Ping(); err == nil || database.Refused(err) {
		t.Errorf("got %v, want an error that is no refusal", err)
	}
}

func TestABusyServerIsNoRefusal(t *testing.T) {
	for _, err := range []error{
		nil,
		&pgconn.PgError{Code: "57P03", Message: "the database system is starting up"},
		&pgconn.PgError{Code: "53300", Message: "sorry, too many clients already"},
		&pgconn.PgError{Code: "08P01", Message: "pgbouncer cannot connect to server"},
		&mysql.MySQLError{Number: 1040, Message: "Too many connections"},
		&mysql.MySQLError{Number: 1053, Message: "Server shutdown in progress"},
	} {
		if database.Refused(err) {
			t.Errorf("Refused(%v) = true", err)
		}
	}
}

func TestPostgresTLS(t *testing.T) {
	db := testbed.Postgres(t)
	trusted, other := testbed.Certificates(t), testbed.NewCertificates(t)
	exec(t, db.DB, "DROP USER IF EXISTS "+testbed.ClientName+"; CREATE USER "+testbed.ClientName)
	as := func(query string) string {
		return edited(t, db, func(u *url.URL) { u.User, u.RawQuery = url.User(testbed.ClientName), "sslmode=verify-full&"+query })
	}
	identity := "&sslcert=" + trusted.ClientCert + "&sslkey=" + trusted.ClientKey

	if !value[bool](t, open(t, as("sslrootcert="+trusted.CA+identity)), "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") {
		t.Error("the connection is not encrypted")
	}
	wantRefused(t, as("sslrootcert="+other.CA+identity))
	wantRefused(t, as("sslrootcert="+trusted.CA))
	for _, files := range []string{"&sslcert=missing.pem&sslkey=missing.key", "&sslcert=" + trusted.ClientCert + "&sslkey=" + other.ClientKey} {
		if _, err := database.Open(as("sslrootcert="+trusted.CA+files), 1); err == nil {
			t.Errorf("%s was accepted", files)
		}
	}
	wantRefused(t, as("sslrootcert="+trusted.CA+"&sslcert="+other.ClientCert+"&sslkey="+other.ClientKey))
}

func TestMySQLTLS(t *testing.T) {
	db := testbed.MySQL(t)
	trusted, other := testbed.Certificates(t), testbed.NewCertificates(t)
	with := func(query string) string { return edited(t, db, func(u *url.URL) { u.RawQuery = query }) }
	for query, want := range map[string]bool{
		"":                     true,
		"tls=false":            false,
		"ssl-mode=DISABLED":    false,
		"ssl-mode=REQUIRED":    true,
		"ssl-ca=" + trusted.CA: true,
		"ssl-mode=VERIFY_CA&ssl-ca=" + trusted.CA:       true,
		"sslmode=verify-full&sslrootcert=" + trusted.CA: true,
	} {
		var name, cipher string
		if err := open(t, with(query)).QueryRow("SHOW STATUS LIKE 'Ssl_cipher'").Scan(&name, &cipher); err != nil || (cipher != "") != want {
			t.Errorf("%q: the cipher is %q: %v", query, cipher, err)
		}
	}
	wantRefused(t, with("tls=true"))
	for _, mode := range []string{"", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"} {
		wantRefused(t, with("ssl-mode="+mode+"&ssl-ca="+other.CA))
	}

	exec(t, db.DB, "CREATE USER IF NOT EXISTS "+testbed.ClientName+" REQUIRE X509")
	exec(t, db.DB, "GRANT SELECT ON *.* TO "+testbed.ClientName)
	as := func(query string) string {
		return edited(t, db, func(u *url.URL) { u.User, u.RawQuery = url.User(testbed.ClientName), "ssl-ca="+trusted.CA+query })
	}
	if err := open(t, as("&ssl-cert="+trusted.ClientCert+"&ssl-key="+trusted.ClientKey)).Ping(); err != nil {
		t.Error(err)
	}
	wantRefused(t, as(""))
	wantRefused(t, as("&ssl-cert="+other.ClientCert+"&ssl-key="+other.ClientKey))
}
