package targets

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
)

var order = process.Call{ID: "1042", Type: "order", Action: process.ActionResume, Step: "reserved", Attempt: 1, IdempotencyKey: "key"}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func wantFault(t testing.TB, err error, kind process.FaultKind, code string) *process.Fault {
	t.Helper()
	fault := process.AsFault(err)
	if fault == nil || fault.Kind != kind || fault.Code != code {
		t.Fatalf("got %#v (%v), want kind %d and code %q", fault, err, kind, code)
	}
	if strings.Contains(err.Error(), "hunter") {
		t.Errorf("%q shows a secret", err)
	}
	return fault
}

type service struct {
	*httptest.Server
	calls, connections atomic.Int32
}

func serve(t testing.TB, secure bool, handle http.HandlerFunc) *service {
	s := &service{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.calls.Add(1)
		handle(w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	if secure {
		s.StartTLS()
	} else {
		s.Start()
	}
	t.Cleanup(s.Close)
	return s
}

func (s *service) target(t testing.TB) *HTTP {
	options := HTTPOptions{Endpoints: []string{s.URL}}
	if s.TLS != nil {
		options.TLS = &tls.Config{RootCAs: x509.NewCertPool()}
		options.TLS.RootCAs.AddCert(s.Certificate())
	}
	return mustHTTP(t, options)
}

func answer(status int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Location", "/elsewhere")
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(status)
	}
}

func mustHTTP(t testing.TB, options HTTPOptions) *HTTP {
	t.Helper()
	h, err := NewHTTP(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = h.Close() })
	return h
}

func to(t testing.TB, endpoints ...string) *HTTP {
	return mustHTTP(t, HTTPOptions{Endpoints: endpoints})
}

func nobody(t testing.TB) string {
	return fmt.Sprintf("http://127.0.0.1:%d/hunter2?key=hunter2", testbed.FreePort(t))
}

func within(t testing.TB, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func TestRequest(t *testing.T) {
	const head = `{"id":"1042","type":"order","action":"resume","step":"reserved","attempt":1`
	large := `[` + strings.Repeat("1,", 50_000) + `1]`
	got := make(chan string, 1)
	s := serve(t, false, func(_ http.ResponseWriter, r *http.Request) {
		content, _ := io.ReadAll(r.Body)
		equal(t, r.ContentLength, int64(len(content)))
		equal(t, fmt.Sprint(r.Method, r.URL, r.Header["Content-Type"], r.Header["Idempotency-Key"], r.Header["Authorization"]),
			"POST/in?a=b [application/json] [key] [Bearer t]")
		got <- string(content)
	})
	h := mustHTTP(t, HTTPOptions{Endpoints: []string{s.URL + "/in?a=b"}, Token: "t"})
	for document, want := range map[string]string{
		`{"n": 12345678901234567890.10}`: `,"document":{"n": 12345678901234567890.10}}`,
		large:                            `,"document":` + large + `}`,
		`<a b="c">`:                      `,"document":"<a b=\"c\">"}`,
		`1,"id":"7"`:                     `,"document":"1,\"id\":\"7\""}`,
		``:                               `,"document":""}`,
		"\"\xff\"":                       `,"documentBase64":"Iv8i"}`,
	} {
		call := order
		call.Document = []byte(document)
		equal(t, h.Call(t.Context(), call), nil)
		equal(t, <-got, head+want)
	}
	call := order
	call.Action = process.ActionRestart
	equal(t, h.Call(t.Context(), call), nil)
	equal(t, <-got, `{"id":"1042","type":"order","action":"restart","attempt":1}`)
	call.ID = "\xff"
	_ = wantFault(t, h.Call(t.Context(), call), process.FaultUnmodeled, "not UTF-8")
}

func TestStatuses(t *testing.T) {
	for _, status := range []int{200, 202, 204, 299} {
		equal(t, serve(t, false, answer(status)).target(t).Call(t.Context(), order), nil)
	}
	for kind, statuses := range map[process.FaultKind][]int{
		process.FaultTurnedAway: {429, 503},
		process.FaultUnmodeled:  {301, 302, 307, 308, 408, 425, 500, 502, 504},
		process.FaultModeled:    {400, 401, 404, 409, 422},
	} {
		for _, status := range statuses {
			s := serve(t, false, answer(status))
			fault := wantFault(t, s.target(t).Call(t.Context(), order), kind, fmt.Sprint("HTTP ", status))
			equal(t, fault.RetryAfter == 7*time.Second, kind == process.FaultTurnedAway)
			equal(t, s.calls.Load(), 1)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	date := func(d time.Duration) string { return now.Add(d).Format(http.TimeFormat) }
	for text, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "30": 30 * time.Second, "31536000": process.MaxRetryAfter, strings.Repeat("9", 30): process.MaxRetryAfter,
		date(time.Minute): time.Minute, date(-time.Minute): 0, date(9000 * time.Hour): process.MaxRetryAfter,
	} {
		equal(t, retryAfter(http.Header{"Retry-After": {text}}, now), want)
	}
	equal(t, retryAfter(http.Header{"Retry-After": {date(61 * time.Minute)}, "Date": {date(time.Hour)}}, now), time.Minute)
}

func TestAlternates(t *testing.T) {
	busy, broken, healthy := serve(t, false, answer(503)), serve(t, false, answer(500)), serve(t, false, answer(200))
	h, call := to(t, healthy.URL, broken.URL, nobody(t), busy.URL), order
	for attempt, wantCalls := range [][3]int32{{1, 0, 0}, {0, 1, 0}, {1, 0, 1}, {1, 0, 1}, {1, 0, 0}} {
		call.Attempt = attempt + 1
		equal(t, h.Call(t.Context(), call) != nil, wantCalls[1] == 1)
		equal(t, [3]int32{healthy.calls.Swap(0), broken.calls.Swap(0), busy.calls.Swap(0)}, wantCalls)
	}

	call.Attempt, call.AtMostOnce = 3, true
	_ = wantFault(t, h.Call(t.Context(), call), process.FaultTurnedAway, "HTTP 503")
	equal(t, [2]int32{healthy.calls.Load(), busy.calls.Load()}, [2]int32{0, 1})

	equal(t, wantFault(t, to(t, busy.URL, nobody(t)).Call(t.Context(), order), process.FaultTurnedAway, "HTTP 503").RetryAfter, 7*time.Second)
	_ = wantFault(t, to(t, nobody(t), nobody(t)).Call(t.Context(), order), process.FaultUnreachable, "no connection")
}

func TestAFailedHandshakeSendsNothing(t *testing.T) {
	untrusted := serve(t, true, answer(200))
	_ = wantFault(t, to(t, untrusted.URL).Call(t.Context(), order), process.FaultUnreachable, "no connection")
	equal(t, untrusted.calls.Load(), 0)

	silent, err := net.Listen("tcp", "127.0.0.1:0")
	equal(t, err, nil)
	defer func() { _ = silent.Close() }()
	hangs := "https://" + silent.Addr().String()
	_ = wantFault(t, to(t, hangs).Call(within(t, 50*time.Millisecond), order), process.FaultUnreachable, "no connection")
	equal(t, to(t, hangs, serve(t, false, answer(200)).URL).Call(within(t, 2*time.Second), order), nil)
}

func TestARequestInDoubtIsNotSentAgain(t *testing.T) {
	for _, secure := range []bool{false, true} {
		var crash atomic.Bool
		s := serve(t, secure, func(http.ResponseWriter, *http.Request) {
			if crash.Load() {
				panic(http.ErrAbortHandler)
			}
		})
		h := s.target(t)
		h.endpoints = append(h.endpoints, h.endpoints[0])
		equal(t, h.Call(t.Context(), order), nil)
		crash.Store(true)
		_ = wantFault(t, h.Call(t.Context(), order), process.FaultUnmodeled, "no answer")
		equal(t, s.calls.Load(), 2)
	}
}

func TestAStaleConnectionFailsNoProcess(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	equal(t, err, nil)
	defer func() { _ = listener.Close() }()
	answered := make(chan net.Conn, 1)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				_, _ = io.Copy(io.Discard, request.Body)
				_, _ = io.WriteString(conn, "HTTP/1.1 204 No Content\r\n\r\n")
				answered <- conn
			}
		}
	}()
	h := to(t, "http://"+listener.Addr().String())
	for range 500 {
		if err := h.Call(t.Context(), order); err != nil {
			t.Fatal(err)
		}
		_ = (<-answered).Close()
	}
}

func TestAStaleTLSConnectionFailsNoProcess(t *testing.T) {
	s := serve(t, true, answer(200))
	h := s.target(t)
	for range 100 {
		if err := h.Call(t.Context(), order); err != nil {
			t.Fatal(err)
		}
		s.CloseClientConnections()
	}
	equal(t, s.calls.Load(), 100)
}

// The system's roots are read once in a process, so the call is made by a child.
func TestSSLCertFileNamesTheRoots(t *testing.T) {
	const variable = "BPRECOVERY_TEST_ENDPOINT"
	if url := os.Getenv(variable); url != "" {
		equal(t, to(t, url).Call(t.Context(), order), nil)
		return
	}
	if runtime.GOOS != "linux" {
		t.Skip("SSL_CERT_FILE is promised on Linux only")
	}
	s, roots := serve(t, true, answer(200)), filepath.Join(t.TempDir(), "roots.pem")
	equal(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}), 0o600), nil)
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), variable+"="+s.URL, "SSL_CERT_FILE="+roots)
	if output, err := child.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	equal(t, s.calls.Load(), 1)
}

func TestAHangingServiceTimesOut(t *testing.T) {
	release := make(chan struct{})
	defer close(release)
	s := serve(t, false, func(http.ResponseWriter, *http.Request) { <-release })
	_ = wantFault(t, s.target(t).Call(within(t, time.Second), order), process.FaultUnmodeled, "timeout")
}

func TestABodyThatNeverEndsCostsLittle(t *testing.T) {
	for _, endless := range []bool{false, true} {
		for _, status := range []int{200, 500} {
			s := serve(t, false, func(w http.ResponseWriter, r *http.Request) {
				answer(status)(w, r)
				for err := http.NewResponseController(w).Flush(); endless && err == nil; {
					_, err = w.Write([]byte(strings.Repeat("x", 4096)))
				}
				<-r.Context().Done()
			})
			if err := s.target(t).Call(t.Context(), order); status == 200 {
				equal(t, err, nil)
			} else {
				equal(t, len(wantFault(t, err, process.FaultUnmodeled, "HTTP 500").Error()) < 2*keptBytes, true)
			}
		}
	}
}

func TestEchoedSecretsAreScrubbed(t *testing.T) {
	s := serve(t, false, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		_, password, _ := r.BasicAuth()
		_, _ = fmt.Fprintf(w, "no\x1b\n%s %s %s [%s]", r.Header.Get("Authorization"), r.URL, r.URL.Query().Get("key"), password)
	})
	for want, options := range map[string]HTTPOptions{
		"no Bearer **** /?**** **** []":    {Endpoints: []string{s.URL + "/?key=hunter%2F3"}, Token: "hunter2"},
		"no /hooks/**** []":                {Endpoints: []string{s.URL + "/hooks/hunter2hunter2hunter2"}},
		"no Basic **** /?**** **** [****]": {Endpoints: []string{"http://app:hunter2@" + s.Listener.Addr().String() + "/?key=hunter3"}},
	} {
		fault := wantFault(t, mustHTTP(t, options).Call(t.Context(), order), process.FaultModeled, "HTTP 403")
		_, excerpt, _ := strings.Cut(fault.Err.Error(), "403: ")
		equal(t, excerpt, want)
	}
	equal(t, secrets{"hunter2"}.scrub("bad token hunte", true), "bad token ")
}

func TestConnectionsAreKeptForManyThreads(t *testing.T) {
	const threads = 200
	var together sync.WaitGroup
	s := serve(t, false, func(w http.ResponseWriter, _ *http.Request) {
		together.Done()
		together.Wait()
		_, _ = io.WriteString(w, "ok")
	})
	h := s.target(t)
	h.transport.IdleConnTimeout = 0 // a slow machine must not decide the count
	for range 3 {
		together.Add(threads)
		var calls sync.WaitGroup
		for range threads {
			calls.Go(func() { equal(t, h.Call(t.Context(), order), nil) })
		}
		calls.Wait()
	}
	if n := s.connections.Load(); n >= 2*threads {
		t.Errorf("%d threads opened %d connections", threads, n)
	}
}

func TestWrongOptionsAreRefused(t *testing.T) {
	for key, all := range map[string][]HTTPOptions{
		"endpoints": {{}, {Endpoints: []string{"a/hunter2"}}, {Endpoints: []string{"ftp://a"}}, {Endpoints: []string{"http://u:hunter2/@a"}}},
		"token":     {{Endpoints: []string{"http://a"}, Token: "hunter2\r\nX: y"}, {Endpoints: []string{"http://u:p@a"}, Token: "hunter2"}},
	} {
		for _, options := range all {
			_, err := NewHTTP(options)
			if problem, ok := errors.AsType[*process.SettingError](err); !ok || problem.Key != key || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%v: got %v, want a problem with %s and no secret", options, err, key)
			}
		}
	}
}

func BenchmarkHTTP(b *testing.B) {
	for _, size := range []int{100, 100_000} {
		b.Run(fmt.Sprint(size, "B"), func(b *testing.B) {
			h, call := serve(b, false, answer(200)).target(b), order
			call.Document = []byte(`"` + strings.Repeat("x", size) + `"`)
			b.ReportAllocs()
			for b.Loop() {
				equal(b, h.Call(b.Context(), call), nil)
			}
		})
	}
}
