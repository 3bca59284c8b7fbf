package activities

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bprecovery/bprecovery/process"
)

const (
	// scanPage is how many entries are read from the source at a time.
	scanPage = 1001
	// listingBytes keeps a listing well under Temporal's limit for a payload.
	listingBytes = 256 << 10
	// listingEntries ends a listing that has something to start on, however much room is left.
	listingEntries = 20_000
)

// Candidate is an entry with what a pass would do about it.
type Candidate struct {
	process.Entry
	// Admitted says that it takes a place in the pool.
	Admitted bool
	// Outcome is certain if it is not admitted, and otherwise expected if its call succeeds.
	Outcome process.Outcome
	// Why explains the outcome. It must not enter history or logs.
	Why    string
	noCall bool
}

// Candidates yields what a pass lists after request.After, in order. It is the
// one selection behind a pass and a dry run. It does not stop at request.Room.
func (a *Activities) Candidates(ctx context.Context, request process.ListRequest) iter.Seq2[Candidate, error] {
	return func(yield func(Candidate, error) bool) {
		settings, err := a.enter(request.Scope)
		if err != nil {
			yield(Candidate{}, err)
			return
		}
		inPool := map[string]bool{}
		for _, id := range request.Pending {
			inPool[id] = true
		}
		scan := process.Scan{After: request.After, Limit: min(request.Room+1, scanPage), Settings: settings}
		for entry, err := range a.entries(ctx, scan) {
			if err != nil {
				yield(Candidate{}, err)
				return
			}
			if request.Run != "" && entry.Record.Run == request.Run && entry.Record.Outcome != "" {
				continue // stale again while its run is still going: each is counted once
			}
			if request.Only != nil && !slices.Contains(request.Only, process.Fold(typeOf(entry))) {
				continue
			}
			candidate := consider(entry, settings, request.Stored, inPool)
			parked := candidate.Outcome == process.Manual || candidate.Outcome == process.Failed
			if candidate.Admitted && entry.SequenceKey != "" && (!parked || settings.Policy(entry.Type).ContinueOnError) {
				inPool[entry.ID] = true
			}
			if !yield(candidate, nil) {
				return
			}
		}
	}
}

func consider(e process.Entry, settings process.Settings, stored []string, inPool map[string]bool) Candidate {
	left := func(outcome process.Outcome, why string) Candidate {
		return Candidate{Entry: e, Outcome: outcome, Why: why}
	}
	blocker := slices.IndexFunc(e.Ahead, func(id string) bool { return !inPool[id] })
	switch {
	case len(e.ID) > process.MaxIDBytes || !utf8.ValidString(e.ID):
		return left(process.Skipped, fmt.Sprintf("its id is not text of at most %d bytes", process.MaxIDBytes))
	case !recoverable(e):
		return left(process.Skipped, e.Reason)
	case e.Claimed():
		return left(process.Skipped, "another recoverer has claimed it")
	case slices.Contains(stored, process.Fold(typeOf(e))):
		return left(process.Stored, "its type is switched to store")
	case blocker >= 0:
		return left(process.Blocked, "it is behind "+e.Ahead[blocker]+", which has the same sequence key")
	}
	v := judge(e, settings.Policy(typeOf(e)))
	if v.action != "" && v.wait > process.MaxWaitInPass {
		return left(process.Stored, "its next call is due in "+v.wait.Round(time.Second).String())
	}
	why := slices.DeleteFunc([]string{v.cause, e.Reason}, func(s string) bool { return s == "" })
	return Candidate{Entry: e, Admitted: true, Outcome: v.outcome, Why: strings.Join(why, "; "), noCall: v.action == ""}
}

// typeOf is the type whose policy applies, in a form that history can hold.
func typeOf(e process.Entry) string {
	if again := e.Current().Resubmission; again != nil && again.As != "" {
		return again.As
	}
	return clip(e.Type, process.MaxTypeBytes)
}

// entries yields a whole scan, and waits out outages.
func (a *Activities) entries(ctx context.Context, scan process.Scan) iter.Seq2[process.Entry, error] {
	return func(yield func(process.Entry, error) bool) {
		for {
			var page process.Page
			err := a.outage.outlast(ctx, 0, func(ctx context.Context) (err error) {
				page, err = a.source.Scan(ctx, scan)
				return err
			})
			if err != nil {
				yield(process.Entry{}, err)
				return
			}
			for _, entry := range page.Entries {
				if !yield(entry, nil) {
					return
				}
			}
			if page.Next == "" {
				return
			}
			scan.After, scan.Limit = page.Next, scanPage
		}
	}
}

func (a *Activities) listOrphans(ctx context.Context, request process.ListRequest) (process.Listing, error) {
	listing := process.Listing{Next: request.After}
	bytes := 0
	for candidate, err := range a.Candidates(ctx, request) {
		switch {
		case err != nil:
			return process.Listing{}, err
		case !candidate.Admitted:
			listing.Counts.Add(candidate.Outcome, 1)
			if candidate.Claimed() {
				listing.Held++
			}
		case len(listing.Admitted) == request.Room || bytes > listingBytes:
			listing.More = true
			return listing, nil
		default:
			ref := process.Ref{ID: candidate.ID, Type: typeOf(candidate.Entry), Version: candidate.Version, NoCall: candidate.noCall}
			if candidate.SequenceKey != "" {
				ref.Key = process.Digest(candidate.SequenceKey)
			}
			listing.Admitted = append(listing.Admitted, ref)
			bytes += len(ref.ID) + len(ref.Type)
		}
		listing.Next = candidate.Cursor
		if len(listing.Admitted) > 0 && listing.Counts.Listed >= listingEntries {
			return listing, nil
		}
	}
	listing.Next, listing.Done = "", true
	return listing, nil
}
