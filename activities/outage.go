package activities

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/bprecovery/bprecovery/internal/wait"
	"github.com/bprecovery/bprecovery/process"
)

// outageGrace is how long lapsed claims are respected after an outage: their
// holders could not renew either, and are about to commit their outcomes.
const outageGrace = 3 * time.Second

// outage waits for a source that is down, and says so once for all batches.
type outage struct {
	log *zap.Logger

	mu           sync.Mutex
	since, ended time.Time
}

// outlast calls do until the source gives an answer, or ctx ends. An attempt
// may take extra time beyond the usual patience.
func (o *outage) outlast(ctx context.Context, extra time.Duration, do func(context.Context) error) error {
	var answer error
	if err := wait.Until(ctx, extra, func(attempt context.Context) bool {
		began := time.Now()
		if answer = do(attempt); isAnswer(answer) {
			o.end(began)
			return true
		}
		if ctx.Err() == nil {
			o.begin(began, answer)
		}
		return false
	}); err != nil {
		return err
	}
	return answer
}

func isAnswer(err error) bool {
	_, setting := errors.AsType[*process.SettingError](err)
	_, fault := errors.AsType[*process.Fault](err)
	return err == nil || setting || fault || errors.Is(err, process.ErrMoved)
}

// begin and end ignore attempts that began before the last change, so that
// stragglers do not make one outage look like several.
func (o *outage) begin(attempt time.Time, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.since.IsZero() && attempt.After(o.ended) {
		o.since = time.Now()
		o.log.Warn("the source is not answering: recovery waits, and goes on by itself", zap.Error(err))
	}
}

func (o *outage) end(attempt time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.since.IsZero() && attempt.After(o.since) {
		o.log.Info("the source is answering again", zap.Duration("after", time.Since(o.since).Round(time.Millisecond)))
		o.since, o.ended = time.Time{}, time.Now()
	}
}

// recent reports whether the source is down, or was a moment ago.
func (o *outage) recent() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !o.since.IsZero() || time.Since(o.ended) < outageGrace
}
