package main

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bprecovery/bprecovery/worker"
)

// filterFlags select failed events.
type filterFlags struct{ processType, since, cause string }

func (f *filterFlags) addTo(command *cobra.Command) {
	command.Flags().StringVar(&f.processType, "type", "", "only processes of this `TYPE`")
	command.Flags().StringVar(&f.since, "since", "", "only those that failed since `WHEN`: a duration such as 2h, or a time such as 2030-01-31T09:00:00Z")
	command.Flags().StringVar(&f.cause, "cause", "", "only those whose cause holds this `TEXT`, in any letter case")
}

func (f *filterFlags) given() bool { return *f != filterFlags{} }

func (f *filterFlags) filter(command *cobra.Command) (worker.Filter, error) {
	filter := worker.Filter{Type: f.processType, Cause: f.cause}
	err := refuseEmpty(command, "type", "since", "cause")
	if err == nil && f.since != "" {
		filter.Since, err = parseSince(f.since, time.Now())
	}
	return filter, err
}

// parseSince reads a time with no zone in now's, as the list prints times.
func parseSince(text string, now time.Time) (time.Time, error) {
	text = strings.TrimSpace(text)
	// Larger numbers are Unix times or dates, and as seconds ago would select everything.
	if seconds, err := strconv.ParseUint(text, 10, 24); err == nil {
		return now.Add(-time.Duration(seconds) * time.Second), nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(strings.ToLower(text), "d"), 10, 16); err == nil {
		return now.Add(-time.Duration(days) * 24 * time.Hour), nil
	}
	if ago, err := time.ParseDuration(strings.ToLower(text)); err == nil && ago >= 0 {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1), now.Location()); err == nil {
			return t, nil
		}
	}
	return time.Time{}, usage("--since cannot be %q: write a duration such as 90m or 7d, or a time such as 2030-01-31 or 2030-01-31T09:00:00Z", text)
}
