package bench

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

// service is the handler behind the HTTP and function targets. It keeps the
// record by which a trial is checked.
type service struct {
	backlog
	delay time.Duration
	// faultEvery makes the first call fail for one process in so many.
	faultEvery int
	// finished is closed once every process has succeeded.
	finished chan struct{}

	mu          sync.Mutex
	first, last time.Time
	calls       int
	succeeded   map[string]int
	// order holds the ids as they succeeded.
	order          []string
	wrongDocuments int
}

func newService(b backlog, delay time.Duration, faultEvery int) *service {
	return &service{backlog: b, delay: delay, faultEvery: faultEvery, finished: make(chan struct{}), succeeded: map[string]int{}}
}

func (s *service) Call(_ context.Context, call process.Call) error {
	began := time.Now()
	time.Sleep(s.delay)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls++; s.calls == 1 {
		s.first = began
	}
	if len(call.Document) != s.documentSize() {
		s.wrongDocuments++
	}
	if id, _ := strconv.Atoi(call.ID); s.faultEvery > 0 && id%s.faultEvery == 0 && call.Attempt == 1 {
		return errors.New("a fault on purpose")
	}
	s.succeeded[call.ID]++
	if s.order = append(s.order, call.ID); len(s.order) == s.processes {
		s.last = time.Now()
		close(s.finished)
	}
	return nil
}

// listen returns the setting for an endpoint that serves so many calls at once.
func (s *service) listen(t *testing.T, atOnce int) string {
	places := make(chan struct{}, atOnce)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		places <- struct{}{}
		defer func() { <-places }()
		var body struct {
			ID       string
			Attempt  int
			Document json.RawMessage
		}
		if json.NewDecoder(r.Body).Decode(&body) != nil || s.Call(r.Context(), process.Call{ID: body.ID, Attempt: body.Attempt, Document: body.Document}) != nil {
			w.WriteHeader(http.StatusInternalServerError)
		}
	}))
	t.Cleanup(server.Close)
	return "endpoints=" + server.URL
}

// wait returns the times of the first call's start and the last one's end.
func (s *service) wait(t *testing.T, stopped <-chan struct{}) (first, last time.Time) {
	t.Helper()
	select {
	case <-s.finished:
	case <-stopped:
		t.Fatal("recovery stopped before every process was called")
	case <-time.After(patience):
		t.Fatalf("not every process was called in %v", patience)
	}
	return s.first, s.last
}

func (s *service) wantEachOnce(t *testing.T) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	faults := 0
	if s.faultEvery > 0 {
		faults = s.processes / s.faultEvery
	}
	want(t, "processes that succeeded", len(s.succeeded), s.processes)
	want(t, "successful calls", len(s.order), s.processes)
	want(t, "calls", s.calls, s.processes+faults)
	want(t, "calls with a wrong document", s.wrongDocuments, 0)
	if s.chains == 0 {
		return
	}
	latest := make([]int, s.chains)
	for _, text := range s.order {
		id, err := strconv.Atoi(text)
		check(t, err)
		if latest[id%s.chains] > id {
			t.Fatalf("process %d came after %d, which has its sequence key", id, latest[id%s.chains])
		}
		latest[id%s.chains] = id
	}
}
