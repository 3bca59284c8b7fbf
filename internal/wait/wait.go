// Package wait holds how bprecovery waits for what is down or slow.
package wait

import (
	"context"
	"time"
)

// For waits for d, and reports false if ctx has ended.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

const (
	// firstPatience is how long a try may take before its connection is taken to
	// hang. It doubles each time it runs out, so that slow work ends too.
	firstPatience = 10 * time.Second
	lastPatience  = 10 * time.Minute
)

// Until repeats try until it reports true, or returns ctx's error. A try may
// take extra time beyond the usual patience.
func Until(ctx context.Context, extra time.Duration, try func(context.Context) bool) error {
	for patience, pause := firstPatience, 50*time.Millisecond; ; pause = min(2*pause, time.Second) {
		attempt, cancel := context.WithTimeout(ctx, patience+extra)
		done := try(attempt)
		if attempt.Err() != nil {
			patience = min(2*patience, lastPatience)
		}
		cancel()
		if done {
			return nil
		}
		if !For(ctx, pause) {
			return ctx.Err()
		}
	}
}
