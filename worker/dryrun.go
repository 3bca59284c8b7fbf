package worker

import (
	"context"
	"time"

	"github.com/bprecovery/bprecovery/config"
	"github.com/bprecovery/bprecovery/process"
)

// Planned is what a pass would do with one process.
type Planned struct {
	ID   string `json:"id"`
	Type string `json:"type"`
	Step string `json:"step,omitempty"`
	// Outcome supposes that its call, if it has one, succeeds.
	Outcome process.Outcome `json:"outcome"`
	Reason  string          `json:"reason"`
	// Cause is what stopped it, where the source knows.
	Cause string `json:"cause,omitempty"`
}

// DryRun calls each with what Recover would list, and returns the report that it
// would give if every call succeeded. It writes, migrates and signals nothing.
// With drain it does not stop at maxAutorecoveryCount.
func (c *Client) DryRun(ctx context.Context, drain bool, each func(Planned) error) (process.Report, error) {
	report := process.Report{StartedAt: time.Now()}
	recovery, identity, err := c.open(ctx, process.ReadOnly)
	if err != nil {
		return report, err
	}
	status, err := recovery.status(ctx)
	if err != nil {
		return report, err
	}
	if status.Controls.Paused {
		c.options.Logger.Warn("recovery is paused: this is what it would do after `bprecovery resume`")
	}
	settings, err := config.Override(c.options.Settings, status.Controls.Overrides)
	if err != nil {
		return report, err
	}
	a, room := c.options.activities(identity), settings.Pool().MaxAutorecoveryCount
	for candidate, err := range a.Candidates(ctx, process.ListRequest{Scope: a.Scope(status.Controls.Overrides, status.Controls.Stored), Room: room}) {
		if err != nil {
			return report, err
		}
		if candidate.Admitted && !drain {
			if report.More = room == 0; report.More {
				break
			}
			room--
		}
		report.Add(candidate.Outcome, 1)
		err := each(Planned{
			ID: candidate.ID, Type: candidate.Type, Step: candidate.Progress.Step,
			Outcome: candidate.Outcome, Reason: candidate.Why, Cause: candidate.Cause,
		})
		if err != nil {
			return report, err
		}
	}
	report.EndedAt = time.Now()
	return report, nil
}
