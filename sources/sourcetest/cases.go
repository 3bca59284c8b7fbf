package sourcetest

import (
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/bprecovery/bprecovery/process"
)

const document = `{"note": "größe 'x'", "total": 12345678901234567890}`

func listsOrphansOnly(s *subject) {
	entries := s.scan(process.Scan{Limit: 100})
	s.equal("orphans", idsOf(entries), s.ids(0, 2))
	for _, listed := range entries {
		read := s.read(listed.ID)
		s.equal("type", listed.Type, "order")
		s.equal("standing", []process.Standing{listed.Standing, read.Standing}, []process.Standing{process.Orphan, process.Orphan})
		s.equal("version when read again", read.Version, listed.Version)
	}
	for _, id := range s.ids(1, 3) {
		s.equal(id+" is an orphan", s.read(id).Standing == process.Orphan, false)
	}
	s.equal("failed events", s.failed(), []string{})
}

func pagesHideNothing(s *subject) {
	var entries []process.Entry
	for _, limit := range []int{1, 5, 12, 13} {
		entries = s.scan(process.Scan{Limit: limit})
		s.equal("orphans in pages of "+strconv.Itoa(limit), idsOf(entries), s.IDs)
	}
	for i, e := range entries {
		s.equal("orphans after "+e.ID, idsOf(s.scan(process.Scan{Limit: 4, After: e.Cursor})), s.IDs[i+1:])
	}
}

func progressMakesLive(s *subject) {
	before := s.read(s.IDs[0])
	s.Advance(s.IDs[0])
	after := s.read(s.IDs[0])
	s.equal("it is an orphan", after.Standing == process.Orphan, false)
	s.equal("its version is the same", after.Version == before.Version, false)
	s.equal("orphans", s.orphans(), s.ids(1))
}

func oneClaimAtATime(s *subject) {
	var recoverers sync.WaitGroup
	won := make([]map[string]bool, 8)
	errs := make([]error, len(won))
	for i := range won {
		won[i] = map[string]bool{}
		recoverers.Go(func() {
			errs[i] = s.Source.Update(s.Context(), process.Update{IDs: s.IDs, Settings: s.policies(), Decide: func(e process.Entry) *process.Change {
				if won[i][e.ID] = e.Standing == process.Orphan && !e.Claimed(); !won[i][e.ID] {
					return nil
				}
				return claim(e, strconv.Itoa(i), time.Minute)
			}})
		})
	}
	recoverers.Wait()
	s.equal("errors", errors.Join(errs...), nil)
	for _, id := range s.IDs {
		var holders []string
		for i := range won {
			if won[i][id] {
				holders = append(holders, strconv.Itoa(i))
			}
		}
		s.equal("holders of "+id, holders, []string{s.read(id).Record.Token})
	}
}

func renewsOwnClaimsOnly(s *subject) {
	for i, token := range []string{"ours", "theirs"} {
		s.update(s.IDs[i], func(e process.Entry) *process.Change { return claim(e, token, time.Second) })
	}
	s.equal("Renew", s.Source.Renew(s.Context(), "ours", s.IDs), nil)
	ours, theirs := s.read(s.IDs[0]), s.read(s.IDs[1])
	s.equal("ours was renewed", ours.Record.Until.Sub(ours.Record.At) >= process.Lease, true)
	s.equal("the lease of theirs", theirs.Record.Until.Sub(theirs.Record.At), time.Second)
	s.equal("Renew of nothing", s.Source.Renew(s.Context(), "", nil), nil)
}

func unknownIDIsGone(s *subject) {
	for _, id := range []string{"987654321", "no such id'; --"} {
		e := s.read(id)
		s.equal("id, standing and phase", []any{e.ID, e.Standing, e.Record.Phase}, []any{id, process.Gone, process.PhaseNone})
	}
}

func recordsAreKeptWhole(s *subject) {
	at := time.UnixMilli(1_700_000_000_123)
	record := process.Record{
		Phase: process.PhaseWaiting, Progress: s.read(s.IDs[0]).Progress, Type: "order", IdempotencyKey: "key", At: at, Until: at.Add(time.Hour),
		Run: "run", Token: "token", Outcome: process.Skipped, Faults: 2, Recoveries: 1, Alone: true, Code: "HTTP 500", Cause: "it's \"down\"\n\\ ü",
	}
	s.update(s.IDs[0], func(process.Entry) *process.Change {
		stored := record
		stored.Resubmission = &process.Resubmission{Restart: true, As: "refund"}
		return &process.Change{Record: stored}
	})
	s.reopen()
	for _, got := range []process.Record{s.read(s.IDs[0]).Current(), s.scan(process.Scan{Limit: 1})[0].Current()} {
		s.equal("resubmission", got.Resubmission, &process.Resubmission{Restart: true, As: "refund"})
		got.At, got.Until, got.Resubmission = got.At.Local(), got.Until.Local(), nil
		s.equal("record", got, record)
	}
}

func recoveredIsNotListed(s *subject) {
	s.update(s.IDs[0], func(e process.Entry) *process.Change { return claim(e, "token", time.Minute) })
	s.mark(s.IDs[0], process.PhaseRecovered, process.MarkRecovered)
	e := s.read(s.IDs[0])
	s.equal("standing and phase", []any{e.Standing, e.Record.Phase}, []any{process.Gone, process.PhaseRecovered})
	s.equal("orphans", s.orphans(), s.ids(1))
	s.reopen()
	s.equal("orphans after reopening", s.orphans(), s.ids(1))
}

func failedEventsAndTombstones(s *subject) {
	for _, id := range s.ids(0, 1, 2) {
		s.mark(id, process.PhaseFailed, process.MarkFailed)
	}
	s.reopen()
	s.equal("orphans", s.orphans(), s.ids(3))
	s.equal("failed events", slices.Sorted(slices.Values(s.failed())), slices.Sorted(slices.Values(s.ids(0, 1, 2))))

	s.mark(s.IDs[0], process.PhaseWaiting, process.MarkResubmitted)
	s.mark(s.IDs[1], process.PhaseTerminated, process.MarkTerminated)
	s.Advance(s.IDs[2])
	s.equal("orphans after a resubmission", slices.Sorted(slices.Values(s.orphans())), slices.Sorted(slices.Values(s.ids(0, 3))))
	s.equal("the resubmitted one's phase", s.read(s.IDs[0]).Current().Phase, process.PhaseWaiting)
	s.equal("failed events after all three have left", s.failed(), []string{})
	s.reopen()
	s.equal("the tombstone came back", slices.Contains(s.orphans(), s.IDs[1]), false)
}

func sequencing(s *subject) {
	nearest := func(seed int) []string {
		var ahead []int
		for _, id := range s.read(s.IDs[seed]).Ahead {
			ahead = append(ahead, slices.Index(s.IDs, id))
		}
		slices.Sort(ahead)
		return s.ids(ahead[max(0, len(ahead)-1):]...)
	}
	entries := s.scan(process.Scan{Limit: 2})
	s.equal("orphans", idsOf(entries), s.IDs)
	for i, want := range [][]string{nil, nil, s.ids(0), s.ids(2), nil} {
		s.equal("ahead of seed "+strconv.Itoa(i), nearest(i), want)
		s.equal("ahead of it in a scan", entries[i].Ahead, s.read(s.IDs[i]).Ahead)
	}
	s.equal("keys", []string{entries[0].SequenceKey, entries[1].SequenceKey, entries[4].SequenceKey}, []string{"a", "b", ""})

	s.mark(s.IDs[0], process.PhaseFailed, process.MarkFailed)
	s.equal("behind a failed event", nearest(2), s.ids(0))
	s.settings.Types = map[string]process.TypeSettings{"ORDER": {ContinueOnError: new(true)}}
	s.equal("behind one that continues on error", nearest(2), s.ids())
	s.settings = process.Settings{
		Defaults: process.TypeSettings{ContinueOnError: new(true)},
		Types:    map[string]process.TypeSettings{"order": {ContinueOnError: new(false)}},
	}
	s.equal("behind the one type that does not", nearest(2), s.ids(0))
	s.mark(s.IDs[0], process.PhaseTerminated, process.MarkTerminated)
	s.equal("behind a tombstone", nearest(2), s.ids())
	s.Advance(s.IDs[2])
	s.equal("behind a live one", nearest(3), s.ids(2))
}

func documents(s *subject) {
	s.update(s.IDs[0], func(e process.Entry) *process.Change { return claim(e, "token", time.Minute) })
	call, err := s.Source.Prepare(s.Context(), process.Call{ID: s.IDs[0], Type: "order", Action: process.ActionResume, Attempt: 1})
	s.equal("Prepare", []any{call.ID, string(call.Document), err}, []any{s.IDs[0], document, nil})
	_, err = s.Source.Prepare(s.Context(), process.Call{ID: "987654321", Action: process.ActionResume})
	s.equal("Prepare of an unknown id is ErrMoved", errors.Is(err, process.ErrMoved), true)
}
