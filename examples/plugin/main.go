// Command plugin is a Temporal worker that also recovers its own orders table.
// It reads DATABASE_URL (PostgreSQL) and the usual TEMPORAL_* variables.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"os"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/worker"

	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/sources/sqlsource"
	bprecovery "github.com/bprecovery/bprecovery/worker"
)

func main() {
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	c, err := client.Dial(envconfig.MustLoadDefaultClientOptions())
	if err != nil {
		log.Fatal(err)
	}

	recovery := bprecovery.New(c, bprecovery.Options{
		Source: sqlsource.New(db, sqlsource.Options{
			Table:            "orders",
			UnfinishedStates: []string{"placed", "reserved"},
			StaleAfter:       10 * time.Minute,
			RecoveredState:   "done",
		}),
		Target: process.Func(finishOrder),
	})
	w := worker.New(c, "orders", worker.Options{Plugins: []worker.Plugin{recovery}})

	if err := w.Run(worker.InterruptCh()); err != nil {
		log.Fatal(err)
	}
}

// finishOrder does what is left of one order. After a crash it may be called
// again with the same IdempotencyKey, which is the one to give a payment provider.
func finishOrder(_ context.Context, call process.Call) error {
	fmt.Println("finished order", call.ID)
	return nil
}
