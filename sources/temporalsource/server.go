package temporalsource

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/cenkalti/backoff/v7"
	commonpb "go.temporal.io/api/common/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
)

const (
	// identity is how history names the sender of our requests.
	identity = "bprecovery"

	readTimeout = 20 * time.Second
	// patience is how long a read waits for a server that is away before it
	// reports the outage. A rate limit is waited out for as long as the context lasts.
	patience = time.Minute

	rowsPerPage = 1000
	// batchesPerPage counts history's batches of events, each of up to 4 MB.
	batchesPerPage = 256
)

// uncompressed is for small messages, on which the client's gzip is a quarter of a call's cost.
var uncompressed = grpc.UseCompressor(encoding.Identity)

// server reads one namespace. It uses the bare service, which decodes nothing
// and has no hidden retries.
type server struct {
	service   workflowservice.WorkflowServiceClient
	namespace string
}

func (s *server) count(ctx context.Context, query string) (int64, error) {
	answer, err := ask(ctx, s.service.CountWorkflowExecutions, &workflowservice.CountWorkflowExecutionsRequest{Namespace: s.namespace, Query: query})
	return answer.GetCount(), queryError(err)
}

// list returns a page of the runs that match, as visibility knows them, and the token of the next.
func (s *server) list(ctx context.Context, query string, token []byte) ([]*workflowpb.WorkflowExecutionInfo, []byte, error) {
	page, err := ask(ctx, s.service.ListWorkflowExecutions, &workflowservice.ListWorkflowExecutionsRequest{
		Namespace: s.namespace, Query: query, PageSize: rowsPerPage, NextPageToken: token,
	})
	return page.GetExecutions(), page.GetNextPageToken(), queryError(err)
}

// history yields a run's events, and holds one page of them at a time.
func (s *server) history(ctx context.Context, workflowID, runID string, pageSize int32) iter.Seq2[*historypb.HistoryEvent, error] {
	return func(yield func(*historypb.HistoryEvent, error) bool) {
		for token := []byte(nil); ; {
			page, err := ask(ctx, s.service.GetWorkflowExecutionHistory, &workflowservice.GetWorkflowExecutionHistoryRequest{
				Namespace:       s.namespace,
				Execution:       &commonpb.WorkflowExecution{WorkflowId: workflowID, RunId: runID},
				MaximumPageSize: pageSize,
				NextPageToken:   token,
				SkipArchival:    true,
			})
			if err != nil {
				yield(nil, err)
				return
			}
			for _, event := range page.GetHistory().GetEvents() {
				if !yield(event, nil) {
					return
				}
			}
			if token = page.GetNextPageToken(); len(token) == 0 {
				return
			}
		}
	}
}

// latestTimeline reads the workflow's current run in one call. It returns nil if that does not suffice.
func (s *server) latestTimeline(ctx context.Context, workflowID string) (*timeline, error) {
	events := 0
	t, err := readTimeline(func(yield func(*historypb.HistoryEvent, error) bool) {
		s.history(ctx, workflowID, "", batchesPerPage)(func(event *historypb.HistoryEvent, err error) bool {
			events++
			return yield(event, err) && events < batchesPerPage
		})
	})
	if events == batchesPerPage || is[*serviceerror.NotFound](err) || is[*serviceerror.DataLoss](err) {
		return nil, nil
	}
	return t, accessError(err)
}

// current returns the workflow's latest run, or nil if it has none or that run is being replaced.
func (s *server) current(ctx context.Context, workflowID string) (*workflowpb.WorkflowExecutionInfo, error) {
	answer, err := ask(ctx, s.service.DescribeWorkflowExecution, &workflowservice.DescribeWorkflowExecutionRequest{
		Namespace: s.namespace, Execution: &commonpb.WorkflowExecution{WorkflowId: workflowID},
	}, uncompressed)
	// An answer that had to wait for someone else's reset may still be about the old run.
	if is[*serviceerror.NotFound](err) || answer.GetWorkflowExtendedInfo().GetResetRunId() != "" {
		return nil, nil
	}
	return answer.GetWorkflowExecutionInfo(), accessError(err)
}

// ask makes a call that may be repeated at no harm.
func ask[Request, Answer any](ctx context.Context, method func(context.Context, Request, ...grpc.CallOption) (Answer, error), request Request, options ...grpc.CallOption) (Answer, error) {
	return patiently(ctx, func(ctx context.Context) (Answer, error) {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		return method(ctx, request, options...)
	})
}

// patiently repeats try while the server limits our rate or is briefly away.
func patiently[T any](ctx context.Context, try func(context.Context) (T, error)) (T, error) {
	heard := time.Now()
	pace := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 2 * time.Second}
	answer, err := backoff.Retry(ctx, func() (T, error) {
		answer, err := try(ctx)
		if rateLimited(err) {
			heard = time.Now()
		} else if err != nil && (!away(err) || time.Since(heard) > patience) {
			err = backoff.Permanent(err)
		}
		return answer, err
	}, backoff.WithBackOff(pace), backoff.WithMaxElapsedTime(0))
	return answer, backoff.LastError(err)
}

func rateLimited(err error) bool { return is[*serviceerror.ResourceExhausted](err) }

// mayPass reports whether waiting may mend the error.
func mayPass(err error) bool { return rateLimited(err) || away(err) }

func away(err error) bool {
	return is[*serviceerror.Unavailable](err) || is[*serviceerror.DeadlineExceeded](err) ||
		is[*serviceerror.NamespaceUnavailable](err) || errors.Is(err, context.DeadlineExceeded)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
