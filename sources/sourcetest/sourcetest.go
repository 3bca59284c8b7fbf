// Package sourcetest is the suite that every process.Source passes. A source of
// your own runs it from a test:
//
//	sourcetest.Run(t, func(t *testing.T, seeds []sourcetest.Seed) sourcetest.Subject { ... })
package sourcetest

import (
	"fmt"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

// Seed is a process for the source to hold.
type Seed struct {
	// Kind is process.Orphan, process.Live, or process.Gone for one that has finished.
	Kind        process.Standing
	Type        string
	SequenceKey string
	Document    []byte
}

// Subject is a source under test, with the application that it belongs to.
type Subject struct {
	// Source is not open yet. A successful call must finish a process in it.
	Source process.Source
	// IDs are those of the seeds, which are given oldest first.
	IDs []string
	// Advance makes progress on a process, as its living application would.
	Advance func(id string)
	// Reopen returns the source as the next program finds it. It is nil for a
	// source that stores no records, and the tests that need them are left out,
	// with those of sequence keys and documents.
	Reopen func() process.Source
}

// Run runs the suite. create makes a new source for each test.
func Run(t *testing.T, create func(t *testing.T, seeds []Seed) Subject) {
	orphan, keyed := Seed{Kind: process.Orphan, Type: "order"}, Seed{Kind: process.Orphan, Type: "order", SequenceKey: "a"}
	other := Seed{Kind: process.Orphan, Type: "order", SequenceKey: "b"}
	orphans := func(n int) []Seed {
		seeds := make([]Seed, n)
		for i := range seeds {
			seeds[i] = orphan
		}
		return seeds
	}
	live, gone := Seed{Kind: process.Live, Type: "order"}, Seed{Kind: process.Gone, Type: "order"}
	for _, test := range []struct {
		name    string
		seeds   []Seed
		durable bool
		run     func(*subject)
	}{
		{"ListsOrphansOnly", []Seed{orphan, gone, orphan, live}, false, listsOrphansOnly},
		{"PagesHideNothing", orphans(12), false, pagesHideNothing},
		{"ProgressMakesLive", orphans(2), false, progressMakesLive},
		{"OneClaimAtATime", orphans(5), false, oneClaimAtATime},
		{"RenewsOwnClaimsOnly", orphans(2), false, renewsOwnClaimsOnly},
		{"UnknownIDIsGone", orphans(1), false, unknownIDIsGone},
		{"RecordsAreKeptWhole", orphans(1), true, recordsAreKeptWhole},
		{"RecoveredIsNotListed", orphans(2), true, recoveredIsNotListed},
		{"FailedEventsAndTombstones", orphans(4), true, failedEventsAndTombstones},
		{"Sequencing", []Seed{keyed, other, keyed, keyed, orphan}, true, sequencing},
		{"Documents", []Seed{{Kind: process.Orphan, Type: "order", Document: []byte(document)}}, true, documents},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := &subject{T: t, Subject: create(t, test.seeds)}
			if s.identity = s.open(); s.Reopen != nil || !test.durable {
				test.run(s)
			}
		})
	}
}

type subject struct {
	*testing.T
	Subject
	identity string
	settings process.Settings
}

func (s *subject) open() string {
	s.Helper()
	identity, err := s.Source.Open(s.Context(), process.ReadWrite)
	if err != nil || identity == "" {
		s.Fatalf("Open = %q, %v", identity, err)
	}
	return identity
}

func (s *subject) reopen() {
	s.Helper()
	s.Source = s.Reopen()
	s.equal("the identity after reopening", s.open(), s.identity)
}

// equal compares by the printed form, to which a nil and an empty slice are the same.
func (s *subject) equal(what string, got, want any) {
	s.Helper()
	if fmt.Sprintf("%+v", got) != fmt.Sprintf("%+v", want) {
		s.Fatalf("%s: got %+v, want %+v", what, got, want)
	}
}

// policies gives every type a target, so that a source that derives its records parks nothing.
func (s *subject) policies() process.Settings {
	settings := s.settings
	settings.Defaults.Target = process.Func(nil)
	return settings
}

func (s *subject) scan(scan process.Scan) (entries []process.Entry) {
	s.Helper()
	for scan.Settings = s.policies(); ; {
		page, err := s.Source.Scan(s.Context(), scan)
		if err != nil || len(page.Entries) > scan.Limit {
			s.Fatalf("Scan with limit %d = %d entries, %v", scan.Limit, len(page.Entries), err)
		}
		entries = append(entries, page.Entries...)
		if scan.After = page.Next; page.Next == "" {
			return entries
		}
	}
}

func (s *subject) orphans() []string { return idsOf(s.scan(process.Scan{Limit: 100})) }

func (s *subject) failed() []string { return idsOf(s.scan(process.Scan{Limit: 1, Failed: true})) }

func idsOf(entries []process.Entry) (ids []string) {
	for _, e := range entries {
		ids = append(ids, e.ID)
	}
	return ids
}

func (s *subject) ids(seeds ...int) (ids []string) {
	for _, i := range seeds {
		ids = append(ids, s.IDs[i])
	}
	return ids
}

func (s *subject) update(id string, decide func(process.Entry) *process.Change) {
	s.Helper()
	if err := s.Source.Update(s.Context(), process.Update{IDs: []string{id}, Settings: s.policies(), Decide: decide}); err != nil {
		s.Fatal(err)
	}
}

func (s *subject) read(id string) (entry process.Entry) {
	s.Helper()
	s.update(id, func(e process.Entry) *process.Change { entry = e; return nil })
	return entry
}

func (s *subject) mark(id string, phase process.Phase, mark process.Mark) {
	s.Helper()
	s.update(id, func(e process.Entry) *process.Change {
		record := process.Record{Phase: phase, Progress: e.Progress, Type: e.Type, At: e.Now, Run: "run", Token: "token"}
		return &process.Change{Record: record, Mark: mark, Version: e.Version}
	})
}

func claim(e process.Entry, token string, lease time.Duration) *process.Change {
	return &process.Change{Record: process.Record{
		Phase: process.PhaseCalling, Progress: e.Progress, Type: e.Type, At: e.Now, Until: e.Now.Add(lease), Run: "run", Token: token,
	}}
}
