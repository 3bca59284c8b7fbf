// Package tests runs the built command as its users do, against real servers.
//
// A test makes a project, seeds its orders, programs its service, and runs the command:
//
//	p := newProject(t, testbed.SQLite(t))
//	p.seed(100, order{})
//	p.service.answer(func(c serviceCall) int { return http.StatusOK })
//	report := p.want(0, "recover", "--json").report()
package tests

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/internal/testbed"
)

func TestMain(m *testing.M) { os.Exit(testbed.Main(m)) }

// patience is how long anything is awaited. It ends a test that would hang, and measures nothing.
const patience = 90 * time.Second

// eventually waits until holds does. what completes "waited in vain until".
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; !holds(); pause = min(2*pause, 100*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
		time.Sleep(pause)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.4000s", part, text)
		}
	}
}

func wantNoText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%.4000s", part, text)
		}
	}
}
