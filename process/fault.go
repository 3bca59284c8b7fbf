package process

import (
	"context"
	"errors"
	"time"
)

// FaultKind decides whether a fault is charged, and which policies retry it.
type FaultKind int

const (
	// FaultUnmodeled is any error that the target did not declare.
	FaultUnmodeled FaultKind = iota
	// FaultModeled is a business refusal that the target declared.
	FaultModeled
	// FaultTurnedAway means that the service got the request and would not take it now.
	FaultTurnedAway
	// FaultUnreachable means that the request was never sent.
	FaultUnreachable
)

// Fault is a call's failure.
type Fault struct {
	Kind FaultKind
	// Code is a few fixed words, such as "HTTP 500". It enters Temporal's
	// history and the logs, so it must never hold text from elsewhere.
	Code string
	// RetryAfter is how long the service asked to be left alone.
	RetryAfter time.Duration
	// Err is the full cause. It is kept with the failed event and nowhere else.
	Err error
}

func (f *Fault) Error() string {
	if f.Err == nil {
		return f.Code
	}
	return f.Code + ": " + f.Err.Error()
}

func (f *Fault) Unwrap() error { return f.Err }

// Modeled marks err as a business refusal, which only retryOn=modeled and
// retryOn=any repeat. It returns nil for nil.
func Modeled(err error) error {
	if err == nil {
		return nil
	}
	return &Fault{Kind: FaultModeled, Code: "refused", Err: err}
}

// TurnedAway marks err as a service's "not now". The call is not charged, and
// the process is stored until the service takes calls again. It returns nil for nil.
func TurnedAway(err error) error {
	if err == nil {
		return nil
	}
	return &Fault{Kind: FaultTurnedAway, Code: "turned away", Err: err}
}

// AsFault classifies a target's error. It returns nil for nil.
func AsFault(err error) *Fault {
	if err == nil {
		return nil
	}
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return &Fault{Code: "timeout", Err: err}
	}
	return &Fault{Code: "error", Err: err}
}

// ErrMoved is returned by Source.Prepare, or by a target that checks its
// process once more, when the process is no longer an orphan. It is skipped.
var ErrMoved = errors.New("the process changed after it was listed")

// SettingError says that a setting is wrong, so that waiting will not help.
type SettingError struct {
	// Key is the setting's name without the "bprecovery." prefix.
	Key string
	// Problem continues the sentence that Key begins, and gives the way out.
	// It never holds a secret or text from a process.
	Problem string
}

func (e *SettingError) Error() string { return e.Key + " " + e.Problem }
