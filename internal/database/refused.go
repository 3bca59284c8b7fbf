package database

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5/pgconn"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// Refused reports whether an error from connecting is one that waiting will
// not mend: a wrong password, an unknown database, a bad certificate. It is
// false for a server that is down, starting, stopping or full.
func Refused(err error) bool {
	if err == nil {
		return false
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return postgresRefused(e)
	}
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return slices.Contains(mysqlRefusals, e.Number)
	}
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		const primaryCode = 0xff
		return slices.Contains(sqliteRefusals, e.Code()&primaryCode)
	}
	return tlsRefused(err) || slices.ContainsFunc(mysqlMismatches, func(mismatch error) bool { return errors.Is(err, mismatch) })
}

func postgresRefused(e *pgconn.PgError) bool {
	if e.Code == "08P01" {
		// PgBouncer gives this one code to everything, its server being down included.
		return slices.ContainsFunc(poolerRefusals, func(words string) bool { return strings.Contains(e.Message, words) })
	}
	return slices.ContainsFunc(postgresRefusals, func(class string) bool { return strings.HasPrefix(e.Code, class) })
}

var postgresRefusals = []string{
	"28", // the login
	"3D", // an unknown database
	"42", // no right to connect, or an unknown parameter
	"22", // a parameter's value
}

var poolerRefusals = []string{
	"authentication failed", "no such database", "no such user", "does not exist",
	"unsupported startup parameter", "SSL required", "login rejected",
}

var mysqlRefusals = []uint16{
	1044, 1045, 1698, // access denied
	1049,       // an unknown database
	1130,       // this host may not connect
	1251, 1524, // no common way to log in
	1820, 1862, 3118, 4151, // an expired password, a locked account
	3159,                               // TLS is required
	1054, 1064, 1115, 1193, 1231, 1232, // a parameter of the URL, sent as a session variable
	1273, 1298, // an unknown collation or time zone
}

var mysqlMismatches = []error{
	mysql.ErrNoTLS, mysql.ErrCleartextPassword, mysql.ErrNativePassword, mysql.ErrOldPassword, mysql.ErrUnknownPlugin, mysql.ErrOldProtocol,
}

var sqliteRefusals = []int{sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_PERM, sqlite3.SQLITE_READONLY}

func tlsRefused(err error) bool {
	// crypto/tls reports the server's alert, as on a bad client certificate, in this form.
	if e, ok := errors.AsType[*net.OpError](err); ok && e.Op == "remote error" {
		return true
	}
	return errors.As(err, new(*tls.CertificateVerificationError)) ||
		errors.As(err, new(x509.UnknownAuthorityError)) ||
		errors.As(err, new(x509.CertificateInvalidError)) ||
		// pgx has no type for this one. Unless it is the last of the attempts, pgx
		// went on without TLS, and what failed was something else.
		strings.HasSuffix(err.Error(), "server refused TLS connection")
}
