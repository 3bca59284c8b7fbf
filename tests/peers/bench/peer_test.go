package bench

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/bprecovery/bprecovery/internal/testbed"
)

// A peer is this binary run again with these flags, so that it can really be killed.
var (
	peerName      = flag.String("peer", "", "be this peer")
	peerURL       = flag.String("peer.url", "", "its database")
	peerProcesses = flag.Int("peer.processes", 0, "how many processes it has")
	peerDoomed    = flag.Bool("peer.doomed", false, "start the processes, and hold them open until killed")
)

type peer struct {
	// doom starts the processes, and recover starts their recovery.
	doom, recover func(context.Context, *peerRun) error
	// interrupted and finished count the processes in the peer's own tables.
	interrupted, finished string
	connections           int32
	// staleAfter is how long after the kill the peer sees that its processes are orphans.
	staleAfter time.Duration
}

var peers = map[string]peer{
	"DBOS":                   dbosPeer(true),
	"DBOS, no step":          dbosPeer(false),
	"River":                  riverPeer(false),
	"River, no 5 s schedule": riverPeer(true),
}

// peerRun is what a peer works with.
type peerRun struct {
	pool      *pgxpool.Pool
	log       *slog.Logger
	processes int64
	left      atomic.Int64
	worked    chan struct{}
}

// done notes that one process's UPDATE has been made.
func (r *peerRun) done() {
	if r.left.Add(-1) == 0 {
		close(r.worked)
	}
}

// until returns once a query gives that number.
func (r *peerRun) until(ctx context.Context, query string, wanted int64) error {
	for ; ; time.Sleep(5 * time.Millisecond) {
		var n int64
		if err := r.pool.QueryRow(ctx, query).Scan(&n); err != nil || n == wanted {
			return err
		}
	}
}

// bePeer exits as soon as all is finished, with no orderly stop. It asks the
// database only after the last UPDATE, so that asking does not slow the work.
func bePeer() error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	p := peers[*peerName]
	pool, err := pgxpool.New(ctx, fmt.Sprintf("%s&pool_max_conns=%d", *peerURL, p.connections))
	if err != nil {
		return err
	}
	r := &peerRun{
		pool: pool, processes: int64(*peerProcesses), worked: make(chan struct{}),
		log: slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})),
	}
	r.left.Store(r.processes)
	begin := p.recover
	if *peerDoomed {
		begin = p.doom
	}
	if err := begin(ctx, r); err != nil {
		return err
	}
	select {
	case <-r.worked:
	case <-ctx.Done():
	}
	return r.until(ctx, p.finished, r.processes)
}

func peerTrial(name string) *trial {
	return &trial{name: name, run: func(t *testing.T) figures {
		p, table := peers[name], newOrders(t, testbed.Postgres(t), backlog{processes: sized(10_000)}).fill()
		self, err := os.Executable()
		check(t, err)
		launch := func(doomed bool) *program {
			cmd := exec.Command(self, "-peer", name, "-peer.url", table.URL, fmt.Sprint("-peer.processes=", table.processes), fmt.Sprint("-peer.doomed=", doomed))
			// These would send DBOS to its maker's service.
			cmd.Env = slices.DeleteFunc(testbed.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "DBOS") })
			return start(t, cmd)
		}

		doomed := launch(true)
		await(t, "every process to be open", func() bool {
			select {
			case <-doomed.exited:
				t.Fatal("the peer stopped by itself")
			default:
			}
			var n int // its tables are not there at first
			return table.DB.QueryRow(p.interrupted).Scan(&n) == nil && n == table.processes
		})
		check(t, doomed.cmd.Process.Kill())
		<-doomed.exited
		stale := time.After(p.staleAfter)
		table.exec("VACUUM ANALYZE")
		table.settle()
		<-stale
		want(t, "processes interrupted", table.number(p.interrupted), table.processes)
		want(t, "rows not yet finished", table.count("finishes = 0"), table.processes)

		result := timed(launch(false).wait(0), table.processes)
		want(t, "processes finished", table.number(p.finished), table.processes)
		table.wantDone(1)
		return result
	}}
}
