package temporalsource

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"go.temporal.io/api/serviceerror"

	"github.com/bprecovery/bprecovery/process"
)

// statusTest finds ExecutionStatus = '...' and ExecutionStatus IN (...), and not their negations.
var statusTest = regexp.MustCompile("(?i)\\bExecutionStatus`?" + `(?:\s*=\s*['"]\w+|\s+IN\s*\([^)]*)`)

// statusesOf returns the statuses that may be recovered. A run that somebody
// ended on purpose is among them only if the query names its status.
func statusesOf(query string) []string {
	statuses := []string{"Failed", "TimedOut"}
	named := strings.ToLower(strings.Join(statusTest.FindAllString(query, -1), " "))
	for _, status := range []string{"Terminated", "Canceled"} {
		if strings.Contains(named, strings.ToLower(status)) {
			statuses = append(statuses, status)
		}
	}
	return statuses
}

// endedBadly narrows the user's query to those statuses. It leaves out the lease, whose every run ends so.
func endedBadly(query string) string {
	return fmt.Sprintf("(%s) AND ExecutionStatus IN ('%s') AND WorkflowId != '%s'", query, strings.Join(statusesOf(query), "', '"), leaseID)
}

func closedSince(query string, since time.Time) string {
	if since.IsZero() {
		return query
	}
	return fmt.Sprintf("%s AND CloseTime >= '%s'", query, since.UTC().Format(time.RFC3339))
}

// queryError tells a refused query from an outage.
func queryError(err error) error {
	if is[*serviceerror.InvalidArgument](err) {
		return &process.SettingError{Key: "temporal.query", Problem: "was refused by the server: " + err.Error()}
	}
	return accessError(err)
}

// accessError tells a namespace that is missing or closed to us from an outage.
func accessError(err error) error {
	switch {
	case is[*serviceerror.NamespaceNotFound](err):
		return &process.SettingError{Key: "temporal.namespace", Problem: "names no namespace on this server: " + err.Error()}
	case is[*serviceerror.PermissionDenied](err):
		return &process.SettingError{Key: "temporal.namespace", Problem: "is closed to these credentials: they must be allowed to list, read, reset, start, cancel and terminate its workflows"}
	}
	return err
}
