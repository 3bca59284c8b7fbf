package database

import (
	"net/url"
	"strconv"
	"strings"
)

// serverURL is the URL of a database server with its password set apart, so
// that no driver can quote it in an error.
type serverURL struct {
	user     string
	password string
	// hosts is as typed: PostgreSQL takes a list, which net/url does not.
	hosts    string
	database string
	params   url.Values
}

// parseServerURL reads what follows the scheme and its colon.
func parseServerURL(text string) (serverURL, error) {
	text, ok := strings.CutPrefix(text, "//")
	if !ok {
		return serverURL{}, badURL("lacks the // after its scheme: write SCHEME://USER:PASSWORD@HOST/DATABASE")
	}
	unclear := badURL("cannot be read: write SCHEME://USER:PASSWORD@HOST:PORT/DATABASE?NAME=VALUE, " +
		"and within a password or any other part write / as %%2F, ? as %%3F, # as %%23, @ as %%40, & as %%26 and %% as %%25")

	var login string
	if at := strings.LastIndexByte(text, '@'); at >= 0 {
		login, text = text[:at], text[at+1:]
	}
	// Such a mark is either in the password or ends the host. A wrong guess
	// would send a piece of the password to DNS, and into error messages.
	if strings.ContainsAny(login, "/?#") || strings.Contains(text, "#") {
		return serverURL{}, unclear
	}
	user, password, _ := strings.Cut(login, ":")
	text, query, _ := strings.Cut(text, "?")
	hosts, database, _ := strings.Cut(text, "/")

	u := serverURL{user: user, password: password, hosts: hosts, database: database, params: url.Values{}}
	for _, part := range []*string{&u.user, &u.password, &u.database} {
		var err error
		if *part, err = url.PathUnescape(*part); err != nil {
			return serverURL{}, unclear
		}
	}
	if !u.readParams(query) {
		return serverURL{}, unclear
	}
	if !validPorts(hosts) {
		return serverURL{}, badURL("has a port that is no number up to 65535, or lacks the @HOST after its password: " +
			"write SCHEME://USER:PASSWORD@HOST:PORT/DATABASE, with an IPv6 address in brackets")
	}
	return u, nil
}

// readParams differs from url.ParseQuery as libpq does: a plus is a plus, and
// a name needs a value.
func (u *serverURL) readParams(query string) bool {
	for pair := range strings.SplitSeq(query, "&") {
		if pair == "" {
			continue
		}
		name, escaped, found := strings.Cut(pair, "=")
		value, err := url.PathUnescape(escaped)
		if !found || err != nil {
			return false
		}
		switch strings.ToLower(name) {
		case "user":
			u.user = value
		case "password":
			u.password = value
		default:
			u.params.Set(name, value)
		}
	}
	return true
}

func validPorts(hosts string) bool {
	for host := range strings.SplitSeq(hosts, ",") {
		afterBrackets := host[strings.LastIndexByte(host, ']')+1:]
		if _, port, _ := strings.Cut(afterBrackets, ":"); port != "" {
			if _, err := strconv.ParseUint(port, 10, 16); err != nil {
				return false
			}
		}
	}
	return true
}
