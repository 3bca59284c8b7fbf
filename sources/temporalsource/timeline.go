package temporalsource

import (
	"cmp"
	"iter"
	"slices"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	failurepb "go.temporal.io/api/failure/v1"
	historypb "go.temporal.io/api/history/v1"
)

// stepKind is a kind of work that has an effect outside the workflow.
type stepKind string

const (
	activity      stepKind = "activity"
	localActivity stepKind = "local activity"
	child         stepKind = "child workflow"
	nexus         stepKind = "Nexus operation"
	signal        stepKind = "signal to another workflow"
	cancellation  stepKind = "cancellation of another workflow"
)

// localActivityMarkers are the names under which the SDKs record a local
// activity: Go, Java and PHP use the first; the SDKs built on Core the second.
var localActivityMarkers = []string{"LocalActivity", "core_local_activity"}

type stepOutcome int

const (
	unfinished stepOutcome = iota
	completed
	failed
	canceled
)

// step is one piece of such work.
type step struct {
	kind stepKind
	// name is empty where only a payload holds it.
	name string
	// These are event ids. task completed the workflow task that began the
	// step, so a reset to it begins the step again. ended is 0 while it is unfinished.
	task, began, ended int64
	outcome            stepOutcome
	failure            failure
	// run is a child's last run, once it has failed.
	run *runRef
}

type runRef struct{ namespace, workflowID, runID string }

func (s *step) String() string {
	if s.name == "" {
		return "a " + string(s.kind)
	}
	return string(s.kind) + " " + oneLine(s.name, 80)
}

// timeline is what matters to recovery in the history of a closed run. It holds no payload.
type timeline struct {
	// runID is the run's own, as far as its history tells.
	runID string
	steps []*step
	// lastTask is the reset point that keeps everything up to the last workflow
	// task, completed or not. It is 0 if none was ever scheduled.
	lastTask int64
	// signals and updates hold the ids of the events that brought them.
	signals, updates []int64

	status          enumspb.WorkflowExecutionStatus
	failure         failure
	cancelRequested bool
	hasSuccessor    bool

	// retryOf is the run before, if this is a later attempt under the workflow's retry policy.
	retryOf string
	// continued says that an earlier run handed over to this one.
	continued bool
	// stamp is the latest that recovery left, if any.
	stamp *stamp
}

func readTimeline(events iter.Seq2[*historypb.HistoryEvent, error]) (*timeline, error) {
	t := &timeline{}
	for event, err := range events {
		if err != nil {
			return nil, err
		}
		t.readRunEvent(event)
		t.readBeginning(event)
		t.readEnding(event)
	}
	return t, nil
}

func (t *timeline) readRunEvent(event *historypb.HistoryEvent) {
	switch event.GetEventType() {
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED:
		a := event.GetWorkflowExecutionStartedEventAttributes()
		t.runID = a.GetOriginalExecutionRunId()
		t.continued = a.GetContinuedExecutionRunId() != ""
		if a.GetInitiator() == enumspb.CONTINUE_AS_NEW_INITIATOR_RETRY {
			t.retryOf = a.GetContinuedExecutionRunId()
		}
		t.readStamp(a.GetIdentity())
	case enumspb.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED, enumspb.EVENT_TYPE_WORKFLOW_TASK_STARTED:
		t.lastTask = event.GetEventId() + 1
	case enumspb.EVENT_TYPE_WORKFLOW_TASK_FAILED:
		if a := event.GetWorkflowTaskFailedEventAttributes(); a.GetCause() == enumspb.WORKFLOW_TASK_FAILED_CAUSE_RESET_WORKFLOW {
			t.runID = a.GetNewRunId()
			t.readStamp(a.GetFailure().GetMessage())
		}
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED:
		t.signals = append(t.signals, event.GetEventId())
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_UPDATE_ACCEPTED:
		t.updates = append(t.updates, event.GetEventId())
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCEL_REQUESTED:
		t.cancelRequested = true
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED:
		a := event.GetWorkflowExecutionFailedEventAttributes()
		t.status, t.failure, t.hasSuccessor = enumspb.WORKFLOW_EXECUTION_STATUS_FAILED, readFailure(a.GetFailure()), a.GetNewExecutionRunId() != ""
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TIMED_OUT:
		t.status, t.failure = enumspb.WORKFLOW_EXECUTION_STATUS_TIMED_OUT, said("the workflow timed out")
		t.hasSuccessor = event.GetWorkflowExecutionTimedOutEventAttributes().GetNewExecutionRunId() != ""
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED:
		reason := cmp.Or(event.GetWorkflowExecutionTerminatedEventAttributes().GetReason(), "no reason given")
		t.status, t.failure = enumspb.WORKFLOW_EXECUTION_STATUS_TERMINATED, said("the workflow was terminated: "+reason)
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED:
		t.status, t.failure = enumspb.WORKFLOW_EXECUTION_STATUS_CANCELED, said("the workflow was canceled")
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW:
		t.status, t.hasSuccessor = enumspb.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW, true
	default:
	}
}

func (t *timeline) readStamp(text string) {
	if s, ok := parseStamp(text); ok {
		t.stamp = &s
	}
}

func (t *timeline) readBeginning(event *historypb.HistoryEvent) {
	begin := func(kind stepKind, name string, a interface{ GetWorkflowTaskCompletedEventId() int64 }) {
		t.steps = append(t.steps, &step{kind: kind, name: name, task: a.GetWorkflowTaskCompletedEventId(), began: event.GetEventId()})
	}
	switch event.GetEventType() {
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
		a := event.GetActivityTaskScheduledEventAttributes()
		begin(activity, a.GetActivityType().GetName(), a)
	case enumspb.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_INITIATED:
		a := event.GetStartChildWorkflowExecutionInitiatedEventAttributes()
		begin(child, a.GetWorkflowType().GetName(), a)
	case enumspb.EVENT_TYPE_NEXUS_OPERATION_SCHEDULED:
		a := event.GetNexusOperationScheduledEventAttributes()
		begin(nexus, a.GetOperation(), a)
	case enumspb.EVENT_TYPE_SIGNAL_EXTERNAL_WORKFLOW_EXECUTION_INITIATED:
		begin(signal, "", event.GetSignalExternalWorkflowExecutionInitiatedEventAttributes())
	case enumspb.EVENT_TYPE_REQUEST_CANCEL_EXTERNAL_WORKFLOW_EXECUTION_INITIATED:
		begin(cancellation, "", event.GetRequestCancelExternalWorkflowExecutionInitiatedEventAttributes())
	case enumspb.EVENT_TYPE_MARKER_RECORDED:
		if a := event.GetMarkerRecordedEventAttributes(); slices.Contains(localActivityMarkers, a.GetMarkerName()) {
			begin(localActivity, "", a)
		}
	default:
	}
}

func (t *timeline) readEnding(event *historypb.HistoryEvent) {
	end := func(began int64, outcome stepOutcome, f failure) *step {
		s := t.step(began)
		if s == nil {
			return &step{}
		}
		s.ended, s.outcome, s.failure = event.GetEventId(), outcome, f
		return s
	}
	fail := func(a interface {
		GetScheduledEventId() int64
		GetFailure() *failurepb.Failure
	}) {
		end(a.GetScheduledEventId(), failed, readFailure(a.GetFailure()))
	}
	failChild := func(a childEnding, f failure) {
		end(a.GetInitiatedEventId(), failed, f).run = &runRef{a.GetNamespace(), a.GetWorkflowExecution().GetWorkflowId(), a.GetWorkflowExecution().GetRunId()}
	}
	switch event.GetEventType() {
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_COMPLETED:
		end(event.GetActivityTaskCompletedEventAttributes().GetScheduledEventId(), completed, failure{})
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_FAILED:
		fail(event.GetActivityTaskFailedEventAttributes())
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_TIMED_OUT:
		fail(event.GetActivityTaskTimedOutEventAttributes())
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_CANCELED:
		end(event.GetActivityTaskCanceledEventAttributes().GetScheduledEventId(), canceled, failure{})

	case enumspb.EVENT_TYPE_MARKER_RECORDED:
		if f := event.GetMarkerRecordedEventAttributes().GetFailure(); f != nil {
			end(event.GetEventId(), failed, readFailure(f))
		} else {
			end(event.GetEventId(), completed, failure{})
		}

	case enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_COMPLETED:
		end(event.GetChildWorkflowExecutionCompletedEventAttributes().GetInitiatedEventId(), completed, failure{})
	case enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_FAILED:
		a := event.GetChildWorkflowExecutionFailedEventAttributes()
		failChild(a, readFailure(a.GetFailure()))
	case enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_TIMED_OUT:
		failChild(event.GetChildWorkflowExecutionTimedOutEventAttributes(), said("it timed out"))
	case enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_TERMINATED:
		end(event.GetChildWorkflowExecutionTerminatedEventAttributes().GetInitiatedEventId(), canceled, said("it was terminated"))
	case enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_CANCELED:
		end(event.GetChildWorkflowExecutionCanceledEventAttributes().GetInitiatedEventId(), canceled, said("it was canceled"))
	case enumspb.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_FAILED:
		end(event.GetStartChildWorkflowExecutionFailedEventAttributes().GetInitiatedEventId(), failed, said("it could not be started"))

	case enumspb.EVENT_TYPE_NEXUS_OPERATION_COMPLETED:
		end(event.GetNexusOperationCompletedEventAttributes().GetScheduledEventId(), completed, failure{})
	case enumspb.EVENT_TYPE_NEXUS_OPERATION_FAILED:
		fail(event.GetNexusOperationFailedEventAttributes())
	case enumspb.EVENT_TYPE_NEXUS_OPERATION_TIMED_OUT:
		fail(event.GetNexusOperationTimedOutEventAttributes())
	case enumspb.EVENT_TYPE_NEXUS_OPERATION_CANCELED:
		end(event.GetNexusOperationCanceledEventAttributes().GetScheduledEventId(), canceled, failure{})

	case enumspb.EVENT_TYPE_EXTERNAL_WORKFLOW_EXECUTION_SIGNALED:
		end(event.GetExternalWorkflowExecutionSignaledEventAttributes().GetInitiatedEventId(), completed, failure{})
	case enumspb.EVENT_TYPE_SIGNAL_EXTERNAL_WORKFLOW_EXECUTION_FAILED:
		end(event.GetSignalExternalWorkflowExecutionFailedEventAttributes().GetInitiatedEventId(), failed, said("it was not delivered"))
	case enumspb.EVENT_TYPE_EXTERNAL_WORKFLOW_EXECUTION_CANCEL_REQUESTED:
		end(event.GetExternalWorkflowExecutionCancelRequestedEventAttributes().GetInitiatedEventId(), completed, failure{})
	case enumspb.EVENT_TYPE_REQUEST_CANCEL_EXTERNAL_WORKFLOW_EXECUTION_FAILED:
		end(event.GetRequestCancelExternalWorkflowExecutionFailedEventAttributes().GetInitiatedEventId(), failed, said("it was not delivered"))
	default:
	}
}

// childEnding is what the events that end a child have in common.
type childEnding interface {
	GetInitiatedEventId() int64
	GetNamespace() string
	GetWorkflowExecution() *commonpb.WorkflowExecution
}

// step returns the step that the event began, or nil.
func (t *timeline) step(began int64) *step {
	if i, ok := slices.BinarySearchFunc(t.steps, began, func(s *step, id int64) int { return cmp.Compare(s.began, id) }); ok {
		return t.steps[i]
	}
	return nil
}
