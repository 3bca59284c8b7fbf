package temporalsource

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/bprecovery/bprecovery/process"
)

const (
	// freshCheck is how long the claim's check serves the request too, if it was
	// made under the lease. It is less than a reset spends on its way and in the server.
	freshCheck = 10 * time.Millisecond
	// maxRequestTime bounds how long one request can keep the lease from others.
	maxRequestTime = time.Minute
	// doubtMargin covers the server's last write for a request whose deadline has passed.
	doubtMargin = time.Second
)

// order asks that a failed run be replaced by a new one.
type order struct {
	*verdict
	restart      bool
	workflowType string
	stamp        string
}

// errInDoubt counts as an outage, so that it is waited out.
var errInDoubt = serviceerror.NewUnavailable("the answer to the last request was lost, and it may still take effect")

// replace carries out the order once.
//
// The server makes a new run of every reset that it gets, whatever its request
// id and whichever run is current. So each request follows a check that the run
// is still current, both under the lease. After a lost answer none is sent until
// the server's deadline for that one has passed and the check shows that it did nothing.
func (s *Source) replace(ctx context.Context, srv *server, o order) error {
	if o.restartOnly && !o.restart {
		return &process.Fault{Code: "cannot be resumed", Err: errors.New(cmp.Or(o.flaw, o.caution))}
	}
	var taken bool
	s.editNote(o.workflowID, func(n *note) {
		if taken = n.calling || n.replaced == o.runID; !taken {
			n.calling = true
		}
	})
	if taken {
		return process.ErrMoved
	}
	defer s.editNote(o.workflowID, func(n *note) { n.calling = false })

	send, err := o.request(ctx, srv)
	if err == nil {
		limit := requestTimeout(ctx)
		_, err = patiently(ctx, func(ctx context.Context) (struct{}, error) {
			return struct{}{}, s.attempt(ctx, srv, o, send, limit)
		})
	}
	switch {
	case err == nil:
		s.editNote(o.workflowID, func(n *note) { n.replaced = o.runID })
	case is[*serviceerror.NotFound](err), is[*serviceerror.WorkflowExecutionAlreadyStarted](err):
		return process.ErrMoved
	}
	return err
}

// requestTimeout leaves half of the call's time to find out what became of a request with no answer.
func requestTimeout(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(time.Until(deadline)/2, maxRequestTime)
	}
	return readTimeout
}

// attempt sends the request at most once, and only if no earlier one has taken effect or still may.
func (s *Source) attempt(ctx context.Context, srv *server, o order, send func(context.Context) error, limit time.Duration) error {
	if d, now := s.readNote(o.workflowID).doubt, time.Now(); d.runID == o.runID {
		switch moved, err := o.moved(ctx, srv); {
		case err != nil:
			return err
		case moved:
			d.leave()
			return nil
		case now.Before(d.until):
			return errInDoubt
		}
	}
	t, err := s.lease.hold(ctx, srv)
	if err != nil {
		return err
	}
	if err := s.check(ctx, t, o); err != nil {
		t.leave()
		return err
	}

	sending, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	defer context.AfterFunc(t.held, cancel)()
	if err = send(sending); err == nil || refused(err) {
		t.leave()
		return err
	}
	// No other recoverer knows of the doubt, so the lease is kept while it lasts.
	deadline, _ := sending.Deadline()
	d := doubt{runID: o.runID, until: deadline.Add(doubtMargin), leave: sync.OnceFunc(t.leave)}
	time.AfterFunc(time.Until(d.until), d.leave)
	s.editNote(o.workflowID, func(n *note) { n.doubt = d })
	switch {
	case t.lapsed():
		return errInDoubt
	case mayPass(err):
		return err
	}
	// An error of the server's own gets one check, and is not worth another request.
	if moved, checkErr := o.moved(ctx, srv); checkErr == nil && moved {
		err = nil
	}
	if ctx.Err() == nil {
		d.leave() // the server has answered, so it has finished with the request
	}
	return err
}

// check returns nil if the run is current, and no other recoverer can replace it before we do.
func (s *Source) check(ctx context.Context, t *tenure, o order) error {
	if n := s.readNote(o.workflowID); n.verdict != o.verdict || n.asked.Before(t.began) || time.Since(n.answered) > freshCheck {
		switch moved, err := o.moved(ctx, t.srv); {
		case err != nil:
			return err
		case moved:
			return process.ErrMoved
		}
	}
	if t.lapsed() {
		return errLapsed
	}
	return nil
}

func (o order) moved(ctx context.Context, srv *server) (bool, error) {
	current, err := srv.current(ctx, o.workflowID)
	return current.GetExecution().GetRunId() != o.runID, err
}

// refused reports whether the error shows that the request did nothing.
func refused(err error) bool {
	return rateLimited(err) || is[*serviceerror.InvalidArgument](err) || is[*serviceerror.NotFound](err) ||
		is[*serviceerror.PermissionDenied](err) || is[*serviceerror.FailedPrecondition](err) ||
		is[*serviceerror.NamespaceNotActive](err) || is[*serviceerror.WorkflowExecutionAlreadyStarted](err)
}

// request returns the call that carries out the order.
func (o order) request(ctx context.Context, srv *server) (func(context.Context) error, error) {
	requestID := "bprecovery-" + o.runID
	if !o.restart && o.point != 0 {
		reset := &workflowservice.ResetWorkflowExecutionRequest{
			Namespace:                 srv.namespace,
			WorkflowExecution:         &commonpb.WorkflowExecution{WorkflowId: o.workflowID, RunId: o.runID},
			WorkflowTaskFinishEventId: o.point,
			Reason:                    o.stamp,
			RequestId:                 requestID,
			Identity:                  identity,
		}
		return func(ctx context.Context) error {
			_, err := srv.service.ResetWorkflowExecution(ctx, reset, uncompressed)
			return err
		}, nil
	}
	start, err := o.startAgain(ctx, srv)
	if err != nil {
		return nil, err
	}
	start.RequestId = requestID
	return func(ctx context.Context) error {
		_, err := srv.service.StartWorkflowExecution(ctx, start)
		return err
	}, nil
}

// startAgain rebuilds the request that began the run, with its payloads as they are stored.
func (o order) startAgain(ctx context.Context, srv *server) (*workflowservice.StartWorkflowExecutionRequest, error) {
	for event, err := range srv.history(ctx, o.workflowID, o.runID, 1) {
		if err != nil {
			return nil, err
		}
		began := event.GetWorkflowExecutionStartedEventAttributes()
		// The server refuses most of the search attributes that it sets itself.
		maps.DeleteFunc(began.GetSearchAttributes().GetIndexedFields(), func(name string, _ *commonpb.Payload) bool {
			return name == "BuildIds" || strings.HasPrefix(name, "Temporal") && !strings.HasPrefix(name, "TemporalScheduled")
		})
		return &workflowservice.StartWorkflowExecutionRequest{
			Namespace:                srv.namespace,
			WorkflowId:               o.workflowID,
			WorkflowType:             &commonpb.WorkflowType{Name: o.workflowType},
			Identity:                 o.stamp,
			WorkflowIdReusePolicy:    enumspb.WORKFLOW_ID_REUSE_POLICY_ALLOW_DUPLICATE_FAILED_ONLY,
			WorkflowIdConflictPolicy: enumspb.WORKFLOW_ID_CONFLICT_POLICY_FAIL,
			TaskQueue:                began.GetTaskQueue(),
			Input:                    began.GetInput(),
			Header:                   began.GetHeader(),
			Memo:                     began.GetMemo(),
			SearchAttributes:         began.GetSearchAttributes(),
			WorkflowExecutionTimeout: began.GetWorkflowExecutionTimeout(),
			WorkflowRunTimeout:       began.GetWorkflowRunTimeout(),
			WorkflowTaskTimeout:      began.GetWorkflowTaskTimeout(),
			RetryPolicy:              began.GetRetryPolicy(),
			CronSchedule:             began.GetCronSchedule(),
			LastCompletionResult:     began.GetLastCompletionResult(),
			VersioningOverride:       began.GetVersioningOverride(),
			Priority:                 began.GetPriority(),
			UserMetadata:             event.GetUserMetadata(),
		}, nil
	}
	return nil, errors.New("the run's history is empty")
}
