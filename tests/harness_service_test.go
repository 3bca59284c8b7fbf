package tests

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// serviceCall is one request that the mock service got.
type serviceCall struct {
	ID, Type, Action, Step string
	Attempt                int
	Document               json.RawMessage

	Key    string      `json:"-"`
	Header http.Header `json:"-"`
	At     time.Time   `json:"-"`
	// Open is how many calls were open when it arrived, itself included.
	Open int `json:"-"`
	// Gone is closed when the caller hangs up, or the test ends.
	Gone <-chan struct{} `json:"-"`
}

// mockService is an HTTP target that records every call. It answers 200 until told otherwise.
type mockService struct {
	// Server gives URL. The service is also an http.Handler, for a server with TLS or one that goes away.
	*httptest.Server
	t testing.TB

	mu       sync.Mutex
	received []serviceCall
	open     int
	reply    func(serviceCall, http.ResponseWriter)
}

func newMockService(t testing.TB) *mockService {
	s := &mockService{t: t, reply: func(serviceCall, http.ResponseWriter) {}}
	s.Server = httptest.NewServer(s)
	t.Cleanup(s.Close)
	return s
}

func (s *mockService) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(s.t.Context(), cancel)()
	call := serviceCall{Key: r.Header.Get("Idempotency-Key"), Header: r.Header, At: time.Now(), Gone: ctx.Done()}
	if err := json.NewDecoder(r.Body).Decode(&call); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	s.mu.Lock()
	s.open++
	call.Open = s.open
	s.received = append(s.received, call)
	reply := s.reply
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open--
	}()
	reply(call, w)
}

// answer gives later calls the status that status returns. It runs in many goroutines, and may block.
func (s *mockService) answer(status func(serviceCall) int) {
	s.respond(func(call serviceCall, w http.ResponseWriter) { w.WriteHeader(status(call)) })
}

// respond is answer for a reply with headers or a body.
func (s *mockService) respond(reply func(serviceCall, http.ResponseWriter)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reply = reply
}

// hold keeps every call open until release, after which all get 200.
func (s *mockService) hold() (release func()) { return s.holdSome(func(serviceCall) int { return 0 }) }

// holdSome is answer, and holds the calls for which status returns 0.
func (s *mockService) holdSome(status func(serviceCall) int) (release func()) {
	released := make(chan struct{})
	s.answer(func(call serviceCall) int {
		if answer := status(call); answer != 0 {
			return answer
		}
		select {
		case <-released:
		case <-call.Gone:
		}
		return http.StatusOK
	})
	return sync.OnceFunc(func() { close(released) })
}

// calls returns all calls so far, in order of arrival.
func (s *mockService) calls() []serviceCall {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

func (s *mockService) callsByID() map[string][]serviceCall {
	byID := map[string][]serviceCall{}
	for _, call := range s.calls() {
		byID[call.ID] = append(byID[call.ID], call)
	}
	return byID
}

func (s *mockService) mostOpen() (most int) {
	for _, call := range s.calls() {
		most = max(most, call.Open)
	}
	return most
}

// awaitCalls waits until at least n calls have arrived.
func (s *mockService) awaitCalls(n int) {
	s.t.Helper()
	eventually(s.t, fmt.Sprintf("the service has got %d calls", n), func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return len(s.received) >= n
	})
}

// wantCalledOnce fails unless exactly these processes were called, and each once.
func (s *mockService) wantCalledOnce(ids []string) {
	s.t.Helper()
	byID := s.callsByID()
	for _, id := range ids {
		if len(byID[id]) != 1 {
			s.t.Fatalf("process %s got %d calls, want 1", id, len(byID[id]))
		}
	}
	if len(byID) != len(ids) {
		s.t.Fatalf("%d processes were called, want %d", len(byID), len(ids))
	}
}
