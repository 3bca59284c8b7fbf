package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/bprecovery/bprecovery/config"
	"github.com/bprecovery/bprecovery/internal/wait"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/workflows"
)

var (
	// ErrNoWorker is returned where only a running worker could do what was asked.
	ErrNoWorker = errors.New("no worker is running: start `bprecovery worker`, or run one pass with `bprecovery recover`")
	// ErrPaused is returned where a pass was asked for while recovery is paused.
	ErrPaused = errors.New("recovery is paused: `bprecovery resume` releases it")
)

// workerPatience is how long a worker gets to answer. It covers a takeover from one that has just died.
const workerPatience = 15 * time.Second

// Client does what operators do. Only Trigger needs a running worker.
type Client struct {
	client  client.Client
	options Options
}

// NewClient returns a client for the deployment that options describe. With a
// nil c it can still read the source, as if operators had set nothing: DryRun,
// FailedEvents and Status work.
func NewClient(c client.Client, options Options) *Client {
	return &Client{client: c, options: options.withDefaults()}
}

// open opens the source. The recovery has no id if nothing has ever run on it.
func (c *Client) open(ctx context.Context, access process.Access) (recovery, string, error) {
	r := recovery{client: c.client, converter: c.options.DataConverter}
	if err := c.options.validate(); err != nil {
		return r, "", err
	}
	identity, err := c.options.open(ctx, access)
	if identity != "" || c.options.Name != "" {
		r.id = c.options.queue(identity)
	}
	return r, identity, err
}

// find returns the Recovery workflow. With a name it does not need the source, which may be down.
func (c *Client) find(ctx context.Context, create bool) (recovery, error) {
	if c.options.Name != "" {
		return recovery{client: c.client, id: c.options.queue(""), converter: c.options.DataConverter}, nil
	}
	r, _, err := c.open(ctx, process.ReadOnly)
	if err == nil && r.id == "" && create {
		r, _, err = c.open(ctx, process.ReadWrite)
	}
	return r, err
}

// Status is what a deployment is doing.
type Status struct {
	// WorkflowID is empty if recovery has never run on the source, and has no name.
	WorkflowID string `json:"workflowId"`
	// Workers counts those that polled in the last minute or so.
	Workers int `json:"workers"`
	// Status's Setup holds the settings in effect: a running worker's, or else
	// this client's own, as LocalSetup says.
	workflows.Status
	LocalSetup bool `json:"localSetup"`
	// Progress is that of the running pass.
	Progress *workflows.Progress `json:"progress,omitempty"`
}

// Status reads the deployment's state.
func (c *Client) Status(ctx context.Context) (Status, error) {
	r, err := c.find(ctx, false)
	if err != nil {
		return Status{}, err
	}
	status := Status{WorkflowID: r.id}
	if r.id != "" && c.client != nil {
		if status.Workers, err = r.workers(ctx); err != nil {
			return status, err
		}
	}
	// A worker takes a moment to apply a change that was just made.
	for tries := 0; tries == 0 || tries < 10 && status.Workers > 0 && !status.SetupIsCurrent() && wait.For(ctx, 100*time.Millisecond); tries++ {
		if status.Status, err = r.status(ctx); err != nil {
			return status, err
		}
	}
	if status.RunningPass != "" {
		status.Progress = r.progress(ctx, status.RunningPass)
	}
	if status.LocalSetup = status.Workers == 0 || !status.SetupIsCurrent(); status.LocalSetup {
		settings, err := config.Override(c.options.Settings, status.Controls.Overrides)
		status.Setup, status.SetupFor = process.Setup{Pool: settings.Pool(), Policies: settings.Policies()}, status.Controls.Overrides
		return status, err
	}
	return status, nil
}

func (c *Client) control(ctx context.Context, change workflows.Control) error {
	r, err := c.find(ctx, true)
	if err != nil {
		return err
	}
	return r.signal(ctx, workflows.ControlSignal, &change)
}

// Pause holds new batches until Resume, over restarts. Open batches finish.
func (c *Client) Pause(ctx context.Context) error {
	return c.control(ctx, workflows.Control{Pause: new(true)})
}

// Resume releases what Pause holds.
func (c *Client) Resume(ctx context.Context) error {
	return c.control(ctx, workflows.Control{Pause: new(false)})
}

// Store leaves a type's processes where they are until Forward, over restarts.
func (c *Client) Store(ctx context.Context, processType string) error {
	return c.control(ctx, workflows.Control{Store: []string{processType}})
}

// Forward switches a type back, whoever stored it, and asks for a pass.
func (c *Client) Forward(ctx context.Context, processType string) error {
	return c.control(ctx, workflows.Control{Forward: []string{processType}})
}

// Set changes pool and retry settings, each given as KEY=VALUE, until Unset,
// over restarts. If one is wrong, none is changed.
func (c *Client) Set(ctx context.Context, assignments ...string) error {
	changes, err := config.ParseChanges(assignments)
	if err != nil {
		return err
	}
	return c.control(ctx, workflows.Control{Set: changes})
}

// Unset gives settings back to the workers' own configuration.
func (c *Client) Unset(ctx context.Context, keys ...string) error {
	var change workflows.Control
	for _, key := range keys {
		key, err := config.RuntimeKey(key)
		if err != nil {
			return err
		}
		change.Unset = append(change.Unset, key)
	}
	return c.control(ctx, change)
}

// DeclareDead makes orphans of all that a node of the application last changed before now.
func (c *Client) DeclareDead(ctx context.Context, node string) error {
	source, ok := c.options.Source.(process.NodeSource)
	if !ok {
		return errNoNodes
	}
	if _, _, err := c.open(ctx, process.ReadWrite); err != nil {
		return err
	}
	return source.DeclareDead(ctx, node)
}

// Trigger asks the running workers for a pass, and returns the workflow id that
// it will have. Triggers that come during a pass merge into one more.
func (c *Client) Trigger(ctx context.Context) (passID string, err error) {
	r, err := c.findWorker(ctx)
	if err != nil {
		return "", err
	}
	switch status, err := r.status(ctx); {
	case err != nil:
		return "", err
	case status.Controls.Paused:
		return "", ErrPaused
	}
	// This starts Recovery again if someone has terminated it.
	if err := r.signal(ctx, workflows.ControlSignal, &workflows.Control{}); err != nil {
		return "", err
	}
	answer, cancel := context.WithTimeout(ctx, workerPatience)
	defer cancel()
	update, err := c.client.UpdateWorkflow(answer, client.UpdateWorkflowOptions{
		WorkflowID: r.id, UpdateName: workflows.TriggerUpdate, WaitForStage: client.WorkflowUpdateStageCompleted,
	})
	if err == nil {
		err = update.Get(answer, &passID)
	}
	if err != nil && answer.Err() != nil && ctx.Err() == nil {
		return "", ErrNoWorker
	}
	return passID, err
}

func (c *Client) findWorker(ctx context.Context) (recovery, error) {
	r, err := c.find(ctx, false)
	if err != nil {
		return r, err
	}
	if r.id == "" {
		return r, ErrNoWorker
	}
	// A worker that has just started may not have polled yet.
	for range 10 {
		if workers, err := r.workers(ctx); err != nil || workers > 0 {
			return r, err
		}
		wait.For(ctx, 100*time.Millisecond)
	}
	return r, fmt.Errorf("%s: %w", r.id, ErrNoWorker)
}

// Wait returns the report of a pass that Trigger named. If progress is not nil
// it is called now and then while the pass runs.
func (c *Client) Wait(ctx context.Context, passID string, progress func(workflows.Progress)) (process.Report, error) {
	r := recovery{client: c.client, converter: c.options.DataConverter}
	if progress != nil {
		defer watch(ctx, func(ctx context.Context) {
			if now := r.progress(ctx, passID); now != nil {
				progress(*now)
			}
		})()
	}
	return r.report(ctx, passID)
}
