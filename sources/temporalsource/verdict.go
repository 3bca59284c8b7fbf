package temporalsource

import (
	"context"
	"slices"
	"strings"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"

	"github.com/bprecovery/bprecovery/process"
)

const (
	// maxAttemptsBack bounds the search for a stamp through a workflow's earlier attempts.
	maxAttemptsBack = 100
	// maxChildDepth bounds the search for completed work through failed children.
	maxChildDepth = 10
)

// verdict is what recovery makes of one run. That of a closed run never changes, so it is kept.
type verdict struct {
	workflowID, runID, workflowType string
	closed                          time.Time

	standing                     process.Standing
	reason, cause, caution, flaw string
	// story is the part of the reason that holds at any level.
	story string

	point int64
	// restartOnly says that no reset is safe, whatever an operator asks.
	restartOnly bool
	// count holds the recoveries that have brought the workflow no further than this run.
	count stamp
	kept  int
}

// glance judges a run as far as that can be done without its history.
func glance(info *workflowpb.WorkflowExecutionInfo) *verdict {
	v := &verdict{
		workflowID:   info.GetExecution().GetWorkflowId(),
		runID:        info.GetExecution().GetRunId(),
		workflowType: info.GetType().GetName(),
		standing:     process.Orphan,
	}
	if info.GetCloseTime() != nil {
		v.closed = info.GetCloseTime().AsTime()
	}
	switch status := info.GetStatus(); {
	case v.closed.IsZero():
		v.standing, v.reason = process.Live, "it is running"
	case status == enumspb.WORKFLOW_EXECUTION_STATUS_COMPLETED, status == enumspb.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW:
		v.standing = process.Gone
	case info.GetParentExecution().GetWorkflowId() != "":
		v.standing, v.reason = process.Unjudged, "it is a child workflow, whose result only its parent can use: recover the parent"
	case strings.HasPrefix(v.workflowType, "Recovery") && strings.HasPrefix(info.GetTaskQueue(), "bprecovery-"):
		v.standing, v.reason = process.Unjudged, "it is one of bprecovery's own workflows"
	}
	return v
}

// inspectListed returns the verdict on a listed run, which is Gone unless that run is current.
// A short history is asked for by the workflow's id alone: one call then tells
// both whether the run is current and how it ended.
func (s *Source) inspectListed(ctx context.Context, srv *server, r *row) (*verdict, error) {
	if r.short && s.known(r.workflowID, r.runID) == nil {
		switch t, err := srv.latestTimeline(ctx, r.workflowID); {
		case err != nil:
			return nil, err
		case t == nil:
		case t.status == enumspb.WORKFLOW_EXECUTION_STATUS_UNSPECIFIED: // running or completed
			return &verdict{workflowID: r.workflowID}, nil
		case t.runID == r.runID:
			v := *r.verdict
			if s.judge(ctx, srv, &v, t) == nil {
				s.editNote(v.workflowID, func(n *note) { n.verdict, n.asked = &v, time.Time{} })
				return &v, nil
			}
		}
	}
	return s.inspect(ctx, srv, r.workflowID, r.runID)
}

// inspect returns the verdict on the workflow's current run. It reads that
// run's history once. If listed is a run id, it is the only run of interest.
func (s *Source) inspect(ctx context.Context, srv *server, workflowID, listed string) (*verdict, error) {
	asked := time.Now()
	info, err := srv.current(ctx, workflowID)
	if err != nil {
		return nil, err
	}
	answered := time.Now()
	if info == nil || listed != "" && info.GetExecution().GetRunId() != listed {
		return &verdict{workflowID: workflowID}, nil
	}
	v := glance(info)
	if v.standing != process.Orphan {
		return v, nil
	}
	if !slices.Contains(statusesOf(s.options.Query), info.GetStatus().String()) {
		v.standing = process.Gone
		return v, nil
	}
	if known := s.known(workflowID, v.runID); known != nil {
		v = known
	} else {
		t, err := readTimeline(srv.history(ctx, workflowID, v.runID, batchesPerPage))
		if err == nil {
			err = s.judge(ctx, srv, v, t)
		}
		switch {
		case is[*serviceerror.NotFound](err):
			v.standing = process.Gone
		case is[*serviceerror.DataLoss](err):
			v.flaw, v.restartOnly = "its history cannot be read: "+oneLine(err.Error(), 300), true
		case err != nil:
			return nil, accessError(err)
		}
	}
	s.editNote(workflowID, func(n *note) { n.verdict, n.asked, n.answered = v, asked, answered })
	return v, nil
}

// judge completes v from the run's history.
func (s *Source) judge(ctx context.Context, srv *server, v *verdict, t *timeline) error {
	if t.hasSuccessor {
		v.standing = process.Gone
		return nil
	}
	p := t.plan()
	if v.standing, v.reason = matchCause(t, p, s.options.Cause); v.standing != process.Orphan {
		return nil
	}
	inChild, err := workInChild(ctx, srv, p.culprit)
	if err != nil {
		return err
	}
	last, err := lastStamp(ctx, srv, v.workflowID, t)
	if err != nil {
		return err
	}
	v.story, v.reason, v.cause = story(t, p), reason(t, p, inChild), cause(t, p)
	v.caution = caution(t, p, inChild, s.options.AllowRepeat)
	v.point, v.restartOnly, v.kept, v.count = p.point, len(p.awaited) > 0, p.kept, last.at(p.kept)
	return nil
}

// matchCause applies temporal.cause to the run's failure and to its culprit's.
func matchCause(t *timeline, p plan, want string) (process.Standing, string) {
	lead, f := stoppedBy(t, p)
	switch {
	case strings.Contains(strings.ToLower(t.failure.text+"\n"+lead+f.text), strings.ToLower(want)):
		return process.Orphan, ""
	case t.failure.encrypted || f.encrypted:
		return process.Unjudged, "its failure's message is encrypted, so temporal.cause can match only an error type or an activity's name: " + story(t, p)
	}
	return process.Gone, ""
}

// workInChild names the work that a failed child had completed. A reset of its
// parent starts the child from its beginning, and so repeats that work.
func workInChild(ctx context.Context, srv *server, culprit *step) (string, error) {
	const unknown = "work that can no longer be seen"
	for depth := 0; culprit != nil && culprit.run != nil; depth++ {
		if depth == maxChildDepth || culprit.run.namespace != srv.namespace {
			return unknown, nil
		}
		t, err := readTimeline(srv.history(ctx, culprit.run.workflowID, culprit.run.runID, batchesPerPage))
		if is[*serviceerror.NotFound](err) {
			return unknown, nil
		} else if err != nil {
			return "", err
		}
		if t.continued && t.retryOf == "" {
			return "the earlier runs", nil
		}
		culprit = t.culprit()
		var done []*step
		for _, s := range t.steps {
			if s.outcome == completed || s.kind == child && (s != culprit || s.run == nil) {
				done = append(done, s)
			}
		}
		if done != nil {
			return names(done), nil
		}
	}
	return "", nil
}

// lastStamp finds the latest stamp. Under a workflow's retry policy it may be
// in an earlier attempt, since each attempt begins a history of its own.
func lastStamp(ctx context.Context, srv *server, workflowID string, t *timeline) (stamp, error) {
	for back := 0; t.stamp == nil; back++ {
		if t.retryOf == "" || back == maxAttemptsBack {
			return stamp{}, nil
		}
		var err error
		if t, err = readTimeline(srv.history(ctx, workflowID, t.retryOf, batchesPerPage)); is[*serviceerror.NotFound](err) {
			return stamp{}, nil
		} else if err != nil {
			return stamp{}, err
		}
	}
	return *t.stamp, nil
}
