package worker

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/bprecovery/bprecovery/internal/wait"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/workflows"
)

// programStarted is before any row that this instance can have written.
var programStarted = time.Now()

// node holds Options.Node under a lease, and declares the instances before this
// one dead once their leases are gone. The lease is never given back, only left
// to lapse: the application may go on working after its worker has stopped.
type node struct {
	options  Options
	recovery recovery
	instance string
	// failed is when the lease last could not be renewed.
	failed   time.Time
	declared bool
}

func newNode(options Options, recovery recovery) *node {
	return &node{options: options, recovery: recovery, instance: rand.Text()}
}

func (n *node) hold(ctx context.Context) error {
	if n.options.Node == "" {
		return nil
	}
	// After an outage, an earlier instance that is alive needs time to renew too.
	declare := !n.declared && time.Since(n.failed) > process.Lease
	declared, err := n.options.Source.(process.NodeSource).HoldNode(ctx, n.options.Node, n.instance, programStarted, declare)
	if err != nil {
		n.failed = time.Now()
	}
	if declared {
		n.declared = true
		n.options.Logger.Info("no earlier instance holds this node's name: what they left is recovered now", zap.String("node", n.options.Node))
	}
	return err
}

// keep renews the lease until the returned function is called. After a
// declaration it asks for a pass, which must not hold up the renewals.
func (n *node) keep(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	trigger := func() {
		_ = wait.Until(ctx, 0, func(ctx context.Context) bool { return n.recovery.signal(ctx, workflows.TriggerSignal, nil) == nil })
	}
	running.Go(func() {
		for n.options.Node != "" && wait.For(ctx, process.Lease/8) {
			attempt, cancel := context.WithTimeout(ctx, process.Lease/2)
			if before := n.declared; n.hold(attempt) == nil && n.declared && !before {
				running.Go(trigger)
			}
			cancel()
		}
	})
	return func() { cancel(); running.Wait() }
}
