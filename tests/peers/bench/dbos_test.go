package bench

import (
	"context"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"golang.org/x/sync/errgroup"
)

// dbosPeer makes its UPDATE in a DBOS transaction or, faster and with no
// guarantee, straight from the workflow.
func dbosPeer(exactlyOnce bool) peer {
	return peer{
		doom: func(ctx context.Context, r *peerRun) error {
			c, order, err := launchDBOS(ctx, r, exactlyOnce)
			if err != nil {
				return err
			}
			var starts errgroup.Group
			starts.SetLimit(10)
			for i := range r.processes {
				starts.Go(func() error {
					_, err := dbos.RunWorkflow(c, order, i+1)
					return err
				})
			}
			return starts.Wait()
		},
		recover: func(ctx context.Context, r *peerRun) error {
			_, _, err := launchDBOS(ctx, r, exactlyOnce)
			return err
		},
		interrupted: "SELECT count(*) FROM dbos.workflow_status WHERE status = 'PENDING'",
		finished:    "SELECT count(*) FROM dbos.workflow_status WHERE status = 'SUCCESS'",
		connections: 20,
	}
}

func launchDBOS(ctx context.Context, r *peerRun, exactlyOnce bool) (dbos.Context, dbos.Workflow[int64, bool], error) {
	c, err := dbos.NewContext(ctx, dbos.Config{
		AppName: "orders", ApplicationVersion: "1", SystemDBPool: r.pool, Logger: r.log, SkipMigrations: !*peerDoomed,
	})
	if err != nil {
		return nil, nil, err
	}
	// On DBOS's own pool, a transaction's checkpoint is part of the same commit.
	source, err := dbos.NewDataSource(c, r.pool)
	if err != nil {
		return nil, nil, err
	}
	order := func(c dbos.Context, id int64) (bool, error) {
		if *peerDoomed {
			<-c.Done()
			return false, c.Err()
		}
		defer r.done()
		if !exactlyOnce {
			_, err := r.pool.Exec(c, finishOrder+"$1", id)
			return true, err
		}
		return dbos.RunAsTransaction(c, source, func(ctx context.Context, tx dbos.Tx) (bool, error) {
			_, err := tx.Exec(ctx, finishOrder+"$1", id)
			return true, err
		})
	}
	dbos.RegisterWorkflow(c, order, dbos.WithWorkflowName("order"))
	return c, order, dbos.Launch(c)
}
