package config

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bprecovery/bprecovery/internal/plain"
)

const masked = "****"

// Secret is text that does not show when it is printed, logged or encoded.
type Secret string

// Reveal returns the text itself.
func (s Secret) Reveal() string { return string(s) }

func (s Secret) String() string { return maskAll(string(s)) }

// Format masks s under every verb.
func (s Secret) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, s.String()) }

// MarshalText masks s.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// URLs are endpoints. The list is printed, logged and encoded without their
// user information, query strings, and what looks like a secret in their paths.
type URLs []string

func (u URLs) String() string {
	shown := make([]string, len(u))
	for i, endpoint := range u {
		shown[i] = maskURL(endpoint, false)
		if parts := strings.SplitN(shown[i], "/", 4); len(parts) == 4 {
			for _, secret := range plain.PathSecrets(parts[3]) {
				shown[i] = strings.ReplaceAll(shown[i], secret, masked)
			}
		}
	}
	return strings.Join(shown, ",")
}

// Format masks u under every verb.
func (u URLs) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, u.String()) }

// MarshalJSON masks u.
func (u URLs) MarshalJSON() ([]byte, error) { return json.Marshal(u.String()) }

// Environment holds the TEMPORAL_* variables: those of the environment, over
// those of .env. It is an envconfig.EnvLookup.
type Environment struct {
	variables map[string]Secret
}

// LookupEnv is like os.LookupEnv.
func (e Environment) LookupEnv(name string) (string, bool) {
	value, ok := e.variables[name]
	return value.Reveal(), ok
}

// Environ is like os.Environ.
func (e Environment) Environ() []string {
	names := slices.Sorted(maps.Keys(e.variables))
	for i, name := range names {
		names[i] += "=" + e.variables[name].Reveal()
	}
	return names
}

// Format prints the variables' names only.
func (e Environment) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprint(f, slices.Sorted(maps.Keys(e.variables)))
}

// Format prints the settings as Values lists them, since fmt would otherwise
// reach the secrets in unexported fields.
func (c Config) Format(f fmt.State, _ rune) { _, _ = fmt.Fprint(f, c.Values()) }

func maskAll(text string) string {
	if text == "" {
		return ""
	}
	return masked
}

func maskEndpoints(text string) string { return URLs(splitList(text)).String() }

func maskDatabaseURL(text string) string { return maskURL(text, true) }

var passwordWithNoHost = regexp.MustCompile(`^[^/?:[]*:\d*[^\d/?,]`)

var harmlessParameter = regexp.MustCompile(`^(?i:sslmode|sslrootcert|tls|host|port|user|dbname|search_path|application_name|connect_timeout|charset|mode)=[\w./-]*$`)

// maskURL works on the text, not on a parsed URL: a password with an unescaped
// / ? # or @ is parsed as something else, and must be hidden all the same.
func maskURL(text string, database bool) string {
	scheme, rest, hasHost := strings.Cut(text, "://")
	shown := scheme + "://"
	if !hasHost {
		shown, rest = "", text
	}
	if at := strings.LastIndex(rest, "@"); hasHost && at >= 0 {
		if strings.ContainsAny(rest[:at], "?#") {
			return shown + masked // either side of the @ may be the secret
		}
		if user, _, hasPassword := strings.Cut(rest[:at], ":"); !database {
			shown += masked
		} else if shown += user; hasPassword {
			shown += ":" + masked
		}
		rest = rest[at:]
	} else if hasHost && passwordWithNoHost.MatchString(rest) {
		return shown + masked
	}
	end := strings.IndexAny(rest, "?#; ")
	if end < 0 || !hasHost && !strings.Contains(rest, "?") {
		return shown + rest
	}
	shown += rest[:end+1]
	parameters := strings.Split(rest[end+1:], "&")
	for i, parameter := range parameters {
		if !database || !harmlessParameter.MatchString(parameter) {
			parameters = append(parameters[:i], masked) // what follows may be the rest of a password
			break
		}
	}
	return shown + strings.Join(parameters, "&")
}
