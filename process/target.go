package process

import "context"

// Action says how a process is brought back.
type Action string

const (
	// ActionResume continues after the last completed step.
	ActionResume Action = "resume"
	// ActionRestart begins again from the document.
	ActionRestart Action = "restart"
)

// Call is one request to bring a process back.
type Call struct {
	ID     string
	Type   string
	Action Action
	// Step is the last completed step. It is empty for a restart.
	Step string
	// Attempt is 1 for the first call, and one more after each charged fault.
	Attempt int
	// IdempotencyKey is the same for every retry and repeat of this call. It
	// changes when the process makes progress or is resubmitted.
	IdempotencyKey string
	// Document is nil where the source has none.
	Document []byte
	// AtMostOnce is set under retryOn=never: a request that may have reached a
	// service must not be sent again, not even to an alternate endpoint.
	AtMostOnce bool
}

// Target brings one process back. It is called from several goroutines at once.
//
// A nil error is success. An error made by Modeled or TurnedAway, or a *Fault,
// says what kind of fault it was. Any other error, a panic, or running past the
// context's deadline is an unmodeled fault.
type Target interface {
	Call(ctx context.Context, call Call) error
}

// Func makes a Target of a function.
type Func func(ctx context.Context, call Call) error

// Call calls f.
func (f Func) Call(ctx context.Context, call Call) error { return f(ctx, call) }

// TransactionalTarget is a target whose whole effect lies in its source's
// database. It is called as a Change's Effect, so it is committed with its
// outcome or not at all.
type TransactionalTarget interface {
	Target
	RunsInTransaction()
}
