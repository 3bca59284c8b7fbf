package bench

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
)

type orderJob struct{ ID int64 }

func (orderJob) Kind() string { return "order" }

type retryAtOnce struct{}

func (retryAtOnce) NextRetry(*rivertype.JobRow) time.Time { return time.Now() }

// riverPeer can dodge the one wait that River has no setting for. Rescued jobs
// wait for its scheduler, which runs as a client starts and then every 5 s, so
// the dodge is to stop the client after the rescue and start another.
func riverPeer(dodge bool) peer {
	return peer{
		doom: doomRiver,
		recover: func(ctx context.Context, r *peerRun) error {
			c, err := startRiver(ctx, r, riverWorkers)
			if err != nil || !dodge {
				return err
			}
			if err := r.until(ctx, "SELECT count(*) FROM (SELECT FROM river_job WHERE state = 'running' AND attempt = 1 LIMIT 1) AS stuck", 0); err != nil {
				return err
			}
			if err := c.Stop(ctx); err != nil {
				return err
			}
			_, err = startRiver(ctx, r, riverWorkers)
			return err
		},
		interrupted: "SELECT count(*) FROM river_job WHERE state = 'running'",
		finished:    "SELECT count(*) FROM river_job WHERE state = 'completed'",
		connections: 20,
		staleAfter:  riverTimeout,
	}
}

const (
	riverWorkers = 2000
	// riverTimeout has passed before the timing starts, as our rows are already stale.
	riverTimeout = 3 * time.Second
)

func doomRiver(ctx context.Context, r *peerRun) error {
	migrator, err := rivermigrate.New(riverpgxv5.New(r.pool), &rivermigrate.Config{Logger: r.log})
	if err != nil {
		return err
	}
	if _, err := migrator.Migrate(ctx, rivermigrate.DirectionUp, nil); err != nil {
		return err
	}
	c, err := startRiver(ctx, r, river.QueueNumWorkersMax)
	if err != nil {
		return err
	}
	jobs := make([]river.InsertManyParams, r.processes)
	for i := range jobs {
		jobs[i].Args = orderJob{int64(i + 1)}
	}
	_, err = c.InsertMany(ctx, jobs)
	return err
}

func riverWorker(r *peerRun) river.Worker[orderJob] {
	return river.WorkFunc(func(ctx context.Context, job *river.Job[orderJob]) error {
		if *peerDoomed {
			select {}
		}
		defer r.done()
		_, err := r.pool.Exec(ctx, finishOrder+"$1", job.Args.ID)
		return err
	})
}

func startRiver(ctx context.Context, r *peerRun, atOnce int) (*river.Client[pgx.Tx], error) {
	workers := river.NewWorkers()
	river.AddWorker(workers, riverWorker(r))
	timeout := riverTimeout
	if *peerDoomed {
		timeout = patience
	}
	c, err := river.NewClient(riverpgxv5.New(r.pool), &river.Config{
		Logger: r.log, Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: atOnce}},
		JobTimeout: timeout, RescueStuckJobsAfter: timeout, RetryPolicy: retryAtOnce{},
		FetchCooldown: river.FetchCooldownMin, FetchPollInterval: 10 * time.Millisecond,
		// No random wait, of up to a second each, before the rescuer and the scheduler start.
		TestOnly: true,
		// No dead leader whose term has to run out.
		LeaderElectionDisabled: *peerDoomed,
	})
	if err != nil {
		return nil, err
	}
	return c, c.Start(ctx)
}
