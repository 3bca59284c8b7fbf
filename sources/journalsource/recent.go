package journalsource

import "github.com/bprecovery/bprecovery/process"

// recentRecords is how many records are remembered at least, and half of the most.
const recentRecords = 16_384

// recent remembers the latest records of processes that have ended or may do so
// in mid-call. The log forgets them, but a batch still has to settle and report them.
type recent struct{ newer, older map[string]process.Record }

func (r *recent) get(id string) process.Record {
	if record, ok := r.newer[id]; ok {
		return record
	}
	return r.older[id]
}

func (r *recent) put(id string, record process.Record) {
	if r.newer == nil || len(r.newer) >= recentRecords {
		r.newer, r.older = map[string]process.Record{}, r.newer
	}
	r.newer[id] = record
}

func (r *recent) forget(id string) {
	delete(r.newer, id)
	delete(r.older, id)
}
