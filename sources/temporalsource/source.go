// Package temporalsource finds workflows that ended in failure, and resumes
// each by a reset to just before the step that failed.
//
// It needs no database. Whether a run was recovered is told by the workflow's
// current run, and how often by the stamps that recovery leaves in history.
// Recoverers take turns under a lease, which is a workflow in the same namespace.
// It never decodes a payload, so it serves workflows of any SDK, encrypted or not.
package temporalsource

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/bprecovery/bprecovery/process"
)

// Options say which workflows are recovered.
type Options struct {
	// Query is a visibility query, such as "ExecutionStatus='Failed'". It is
	// required. Of the runs that it matches, those that failed or timed out are
	// taken; terminated and canceled ones only if it names that status. Too wide
	// a query revives workflows that failed for good reason.
	Query string
	// Namespace holds the workflows. Default: the client's.
	Namespace string
	// Cause is text that the failure must hold, in any letter case. Default: any failure.
	Cause string
	// AllowRepeat resumes a workflow even if completed work then runs again.
	// Default false: such a workflow is left to a person.
	AllowRepeat bool
}

// Source is a process.Source of failed workflows, and the process.Target that
// resets or restarts them. A process's id is its workflow id.
type Source struct {
	client  client.Client
	options Options
	server  atomic.Pointer[server]
	backlog *backlog
	lease   *lease

	// mu guards notes and every note in it. It is never held over I/O.
	mu    sync.Mutex
	notes notes
}

var (
	_ process.Source      = (*Source)(nil)
	_ process.Resubmitter = (*Source)(nil)
	_ process.Target      = (*Source)(nil)
)

// New returns a source that works through c. It does no I/O before Open.
func New(c client.Client, options Options) *Source {
	options.Query = strings.TrimSpace(options.Query)
	options.Namespace = strings.TrimSpace(options.Namespace)
	options.Cause = strings.TrimSpace(options.Cause)
	return &Source{client: c, options: options, backlog: newBacklog(), lease: newLease(), notes: newNotes()}
}

// Open has the server check the query. It writes nothing, whatever the access.
func (s *Source) Open(ctx context.Context, _ process.Access) (string, error) {
	if s.options.Query == "" {
		return "", &process.SettingError{Key: "temporal.query", Problem: `is not set: say which workflows to recover, such as "ExecutionStatus='Failed'"`}
	}
	// The query is tried as it was typed, so that the server's message is about
	// that text. The client fills in its own namespace, which it tells in no other way.
	trial := &workflowservice.ListWorkflowExecutionsRequest{Namespace: s.options.Namespace, Query: s.options.Query, PageSize: 1}
	if _, err := patiently(ctx, func(ctx context.Context) (*workflowservice.ListWorkflowExecutionsResponse, error) {
		return s.client.ListWorkflow(ctx, trial)
	}); err != nil {
		return "", queryError(err)
	}
	srv := &server{service: s.client.WorkflowService(), namespace: trial.GetNamespace()}

	count, err := srv.count(ctx, endedBadly(s.options.Query))
	if err != nil {
		return "", err
	}
	if count > maxBacklog {
		return "", errTooMany
	}

	namespace, err := ask(ctx, srv.service.DescribeNamespace, &workflowservice.DescribeNamespaceRequest{Namespace: srv.namespace})
	if err != nil {
		return "", err
	}
	// Credentials for one namespace may not be let into the cluster's details.
	// The namespace's id is a UUID, and tells sources apart without them.
	cluster, err := ask(ctx, srv.service.GetClusterInfo, &workflowservice.GetClusterInfoRequest{})
	if err != nil && !is[*serviceerror.PermissionDenied](err) {
		return "", err
	}
	s.server.Store(srv)
	return fmt.Sprintf("temporal %s %s %s", cluster.GetClusterId(), namespace.GetNamespaceInfo().GetId(), s.options.Query), nil
}

// Close releases the lease under which workflows are reset. Without it, other
// recoverers wait some seconds after this program has ended. It returns nil.
func (s *Source) Close() error {
	if t := s.lease.latest.Load(); t != nil {
		t.close()
	}
	return nil
}

func (s *Source) opened() (*server, error) {
	if srv := s.server.Load(); srv != nil {
		return srv, nil
	}
	return nil, errors.New("the temporal source is not open: call Open first")
}
