package temporalsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/serviceerror"

	"github.com/bprecovery/bprecovery/process"
)

// Call resets or restarts a workflow that was claimed through Update. It returns
// process.ErrMoved if the claimed run is no longer the workflow's current one.
func (s *Source) Call(ctx context.Context, call process.Call) error {
	srv, err := s.opened()
	if err != nil {
		return err
	}
	n := s.readNote(call.ID)
	v := n.claimed
	if v == nil || v.standing != process.Orphan {
		return process.ErrMoved
	}
	o := order{verdict: v, restart: call.Action == process.ActionRestart, workflowType: v.workflowType, stamp: v.count.next().text("pass " + n.record.Run)}
	return asFault(s.replace(ctx, srv, o))
}

// Resubmit resets or restarts a workflow at once, whatever its count of
// recoveries and whatever would run again, and begins a new count. It returns
// process.ErrMoved if the current run is not one that the options select.
func (s *Source) Resubmit(ctx context.Context, id string, how process.Resubmission, settings process.Settings) error {
	srv, err := s.opened()
	if err != nil {
		return err
	}
	v, err := s.inspect(ctx, srv, id, "")
	if err != nil {
		return err
	}
	if v.standing != process.Orphan {
		return process.ErrMoved
	}
	if err := s.matchesQuery(ctx, srv, v); err != nil {
		return err
	}
	err = s.replace(ctx, srv, order{
		verdict: v, workflowType: cmp.Or(how.As, v.workflowType),
		restart: how.Restart || how.As != "" || s.policy(settings, v).Level == process.LevelRestart,
		stamp:   stamp{steps: v.kept}.next().text("an operator's resubmit"),
	})
	if mayPass(err) || ctx.Err() != nil || is[*process.SettingError](err) {
		return err // the next workflow would fare no better
	}
	return asFault(err)
}

func (s *Source) matchesQuery(ctx context.Context, srv *server, v *verdict) error {
	if listed, err := s.backlog.holds(ctx, v); listed || err != nil {
		return err
	}
	// The run id is the server's own UUID, so unlike the workflow id it needs no quoting.
	count, err := srv.count(ctx, fmt.Sprintf("%s AND RunId = '%s'", endedBadly(s.options.Query), v.runID))
	if err == nil && count == 0 {
		return process.ErrMoved
	}
	return err
}

// asFault says who pays for an error. Its code is the gRPC status, which holds no foreign text.
func asFault(err error) error {
	switch {
	case err == nil, is[*process.Fault](err):
		return err
	case is[*process.SettingError](err):
		return &process.Fault{Code: "Temporal refused access", Err: err}
	case mayPass(err), errors.Is(err, context.Canceled), is[*serviceerror.Canceled](err):
		return &process.Fault{Kind: process.FaultUnreachable, Code: "Temporal is busy or away", Err: err}
	case is[serviceerror.ServiceError](err):
		return &process.Fault{Code: "Temporal " + serviceerror.ToStatus(err).Code().String(), Err: err}
	}
	return err
}
