package journalsource_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/bprecovery/bprecovery/journal"
	"github.com/bprecovery/bprecovery/process"
)

func TestAStepMakesLiveUnlessRecoveryHasACallOpen(t *testing.T) {
	a := newApplication(t)
	taken, called, deadClaim := a.begin("order", ""), a.begin("order", ""), a.begin("order", "")
	a.crash()
	a.change(deadClaim, claim)
	a.crash()
	if e := a.entry(deadClaim); e.Claimed() || e.Current().Phase != process.PhaseCalling {
		t.Errorf("a dead holder's call is not in doubt at once: %+v", e)
	}
	a.begin("order", "")
	a.change(called, claim)
	for _, id := range []string{taken, called, deadClaim} {
		a.step(id, "reserved")
	}
	a.change(called, fault)
	if got := orphans(t, a.source); len(got) != 1 || got[0].ID != called || got[0].Progress.Step != "reserved" {
		t.Errorf("orphans: %+v", got)
	}
	a.step(called, "charged")
	a.change(called, success)
	if e := a.entry(called); e.Standing != process.Live {
		t.Errorf("a step after the claim left %+v", e)
	}
	if _, err := a.source.Prepare(t.Context(), process.Call{ID: called, Action: process.ActionRestart}); !errors.Is(err, process.ErrMoved) {
		t.Errorf("restarting live work gave %v", err)
	}
}

func TestRestartKeepsOneOrphanWithItsKeyAndCounts(t *testing.T) {
	a := newApplication(t)
	id, behind := a.begin("order", "k", "reserved"), a.begin("order", "k")
	a.crash()
	want := func(faults int) {
		t.Helper()
		got := orphans(t, a.source)
		if len(got) != 2 || got[0].ID != id || got[1].ID != behind || !slices.Equal(got[1].Ahead, []string{id}) {
			t.Fatalf("orphans: %+v", got)
		}
		if record := got[0].Current(); record.IdempotencyKey != "key at reserved" || record.Faults != faults {
			t.Fatalf("record %+v, want %d faults", record, faults)
		}
	}
	a.change(id, claim)
	first := a.prepare(id, process.ActionRestart)
	if first.ID == id || first.Step != "" || string(first.Document) != "document of order" {
		t.Fatalf("call: %+v", first)
	}
	a.change(id, fault)
	want(1)

	a.change(id, claim)
	if again := a.prepare(id, process.ActionRestart); again.ID != first.ID {
		t.Errorf("a restart that did nothing went from id %s to %s", first.ID, again.ID)
	}
	a.step(first.ID, "reserved", "charged")
	a.crash()
	want(1)

	a.change(id, claim)
	second := a.prepare(id, process.ActionRestart)
	if err := a.log.Step(journal.ID(first.ID), "late"); !errors.Is(err, journal.ErrNotOpen) || second.Step != "" {
		t.Errorf("the earlier attempt got %v, and the next %+v", err, second)
	}
	a.step(second.ID, "checked")
	a.change(id, fault)
	want(2)

	a.change(id, claim)
	if call := a.prepare(id, process.ActionResume); call.ID != second.ID || call.Step != "checked" {
		t.Errorf("resuming after a restart: %+v", call)
	}
	want(2)
	a.step(second.ID, "shipped")
	if e := a.entry(id); e.Progress.Step != "shipped" || e.Current().Faults != 0 {
		t.Errorf("a resumption's step is not progress: %+v", e)
	}
}

func TestRecordOutlivesItsProcess(t *testing.T) {
	a := newApplication(t)
	byTarget, byMark := a.begin("order", "", "reserved"), a.begin("order", "")
	a.crash()
	ids := []string{byTarget, byMark}
	a.update(ids, claim)
	must(t, a.log.End(journal.ID(byTarget)))
	renewing := time.Now()
	must(t, a.source.Renew(t.Context(), "token", ids))
	for _, id := range ids {
		if until := a.entry(id).Record.Until; until.Before(renewing.Add(process.Lease)) {
			t.Errorf("the lease of %s ends at %s", id, until)
		}
	}
	a.update(ids, success)
	for _, id := range ids {
		if e := a.entry(id); e.Standing != process.Gone || e.Current().Phase != process.PhaseRecovered {
			t.Errorf("%+v", e)
		}
	}
	a.crash()
	if got := orphans(t, a.source); len(got) != 0 {
		t.Errorf("orphans: %+v", got)
	}
}

func TestAheadFollowsEveryChange(t *testing.T) {
	a := newApplication(t)
	first, second := a.begin("order", "k"), a.begin("order", "k")
	a.begin("order", "other")
	last := a.begin("order", "k")
	a.crash()
	want := func(ids ...string) {
		t.Helper()
		if got := a.entry(last).Ahead; !slices.Equal(got, ids) {
			t.Fatalf("ahead: %v, want %v", got, ids)
		}
	}
	want(second)
	a.change(second, failure)
	want(first)
	a.change(first, failure)
	want()
	a.step(first, "the application took it over")
	want(first)
	a.change(second, fault)
	want(second)
	a.change(second, success)
	must(t, a.log.End(journal.ID(first)))
	want()
}

func TestForeignAttachmentIsAFlaw(t *testing.T) {
	a := newApplication(t)
	id := a.begin("order", "")
	must(t, a.log.Transact(func(tx *journal.Tx) error { return tx.Attach(journal.ID(id), []byte("mine")) }))
	a.crash()
	if got := orphans(t, a.source); len(got) != 1 || got[0].Flaw == "" {
		t.Errorf("orphans: %+v", got)
	}
}
