package config

import (
	"fmt"
	"strings"

	"github.com/bprecovery/bprecovery/process"
)

// problem reads "<key> <what> (<from>): <wayOut>".
func problem(key, from, what, wayOut string) error {
	if from != "" {
		what += " (" + from + ")"
	}
	return &process.SettingError{Key: key, Problem: what + ": " + wayOut}
}

// refused repeats the value only where it is short and not like a connection
// string, since a secret may stand under the wrong key.
func refused(at address, text, from string, wayOut error) error {
	what := "has a value that cannot be used"
	if at.mask == nil && len(text) <= 40 && !strings.ContainsAny(text, "@=?") {
		what = fmt.Sprintf("cannot be %q", text)
	}
	return problem(at.String(), from, what, wayOut.Error())
}

func missing(at address) error {
	return problem(at.String(), "", "is not set", "set it to "+at.advice())
}

func (k *key) advice() string { return strings.ReplaceAll(k.help, "`", "") }
