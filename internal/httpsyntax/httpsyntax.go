// Package httpsyntax says what the HTTP target accepts, for settings and Go options alike.
package httpsyntax

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// Endpoint parses the number'th endpoint. Its error does not repeat the text, which may hold a secret.
func Endpoint(number int, text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.ContainsAny(text, " #") {
		return nil, fmt.Errorf("write endpoint %d as http://HOST/PATH or https://HOST/PATH, with a space as %%20, # as %%23, a comma as %%2C, and a password's punctuation likewise", number)
	}
	return u, nil
}

// Token refuses what cannot follow "Bearer " in a header.
func Token(text string) error {
	if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' }) {
		return errors.New(`give the token alone, in ASCII, with no spaces, quotes or "Bearer" before it`)
	}
	return nil
}
