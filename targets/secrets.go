package targets

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/bprecovery/bprecovery/internal/plain"
)

// secrets are the texts of a request that a service may echo and that must not be kept, longest first.
type secrets []string

// minQuerySecret spares values such as the 1 of v=1, which would blot out ordinary text.
const minQuerySecret = 6

func newSecrets(u *url.URL, credentials ...string) secrets {
	s := append(secrets{u.RawQuery}, plain.PathSecrets(u.EscapedPath())...)
	for _, values := range u.Query() {
		for _, value := range values {
			if len(value) >= minQuerySecret {
				credentials = append(credentials, value)
			}
		}
	}
	for _, credential := range credentials {
		s = append(s, credential, url.QueryEscape(credential), strings.ReplaceAll(credential, "/", `\/`))
	}
	s = slices.DeleteFunc(s, func(secret string) bool { return secret == "" })
	slices.SortFunc(s, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return slices.Compact(s)
}

// scrub also removes the start of a secret from the end of a text that was cut short.
func (s secrets) scrub(text string, cutShort bool) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, "****")
	}
	end := len(text)
	for _, secret := range s {
		for n := len(secret) - 1; cutShort && n > 0; n-- {
			if strings.HasSuffix(text, secret[:n]) {
				end = min(end, len(text)-n)
				break
			}
		}
	}
	return text[:end]
}
