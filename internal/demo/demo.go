// Package demo crashes a small order service, recovers its orders and checks each one.
package demo

import (
	"bufio"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"time"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/sources/sqlsource"
	"github.com/bprecovery/bprecovery/targets"
	"github.com/bprecovery/bprecovery/worker"
	"github.com/bprecovery/bprecovery/workflows"
)

// The service's names in the owner column, before and after the crash.
const (
	firstNode  = "shop-1"
	secondNode = "shop-2"
)

// ordersAfterCrash are taken by the second node, and must be left alone.
const ordersAfterCrash = 12

// Demo is one showing. Every field is required.
type Demo struct {
	// Orders is how many the service takes before the crash.
	Orders int
	// DB is an empty SQLite database.
	DB *sql.DB
	// Service returns a command that calls Serve on that database.
	Service  func(node string, orders int) *exec.Cmd
	Temporal client.Client
	Logger   *zap.Logger
	// Tell is given the story, a line at a time.
	Tell     func(format string, args ...any)
	Progress func(workflows.Progress)
}

// Run returns an error unless every order came through as it should.
func (d Demo) Run(ctx context.Context) (report process.Report, err error) {
	if _, err := d.DB.ExecContext(ctx, schema); err != nil {
		return report, err
	}
	first, err := d.start(ctx, firstNode, d.Orders)
	if err != nil {
		return report, err
	}
	d.Tell("1. An order service (%s, process %d) takes %d orders. Each must be %s.", firstNode, first.Process.Pid, d.Orders, strings.Join(steps, ", then "))
	first.kill()
	// A time that happens to be round may come from a clock that counts whole
	// seconds, so only after this one are all rows older than the death beyond doubt.
	beyondDoubt := time.Now().Truncate(time.Second).Add(time.Second)
	orphans, err := unfinished(ctx, d.DB, firstNode)
	if err != nil {
		return report, err
	}
	d.Tell("2. It is killed with SIGKILL in mid-work. %d orders are left unfinished, at different steps.", len(orphans))

	second, err := d.start(ctx, secondNode, ordersAfterCrash)
	if err != nil {
		return report, err
	}
	defer second.kill()
	live, err := unfinished(ctx, d.DB, secondNode)
	if err != nil {
		return report, err
	}
	d.Tell("3. It starts again (%s, process %d), and knows nothing of them. It is busy with %d new orders.", secondNode, second.Process.Pid, len(live))

	d.Tell("4. bprecovery is told that %s is dead. It finds that node's orders in the table, and has the", firstNode)
	d.Tell("   service continue each after its last completed step, in batches, through Temporal.")
	time.Sleep(time.Until(beyondDoubt))
	if report, err = d.recover(ctx, second.url); err != nil {
		return report, err
	}
	d.Tell("5. The report: %s, in %s.", report.Summary(), report.EndedAt.Sub(report.StartedAt).Round(10*time.Millisecond))

	if err := second.finishOwnOrders(ctx); err != nil {
		return report, err
	}
	if err := check(ctx, d.DB, d.Orders+ordersAfterCrash, orphans, report); err != nil {
		return report, err
	}
	d.Tell("6. Checked all %d orders against the service's ledger: each was shipped, and no step ran twice.", d.Orders+ordersAfterCrash)
	d.Tell("   The %d unfinished ones got one call each. The %d live ones and the finished ones got none.", len(orphans), len(live))
	return report, nil
}

func (d Demo) recover(ctx context.Context, serviceURL string) (process.Report, error) {
	target, err := targets.NewHTTP(targets.HTTPOptions{Endpoints: []string{serviceURL + "/recover"}})
	if err != nil {
		return process.Report{}, err
	}
	recovery := worker.NewClient(d.Temporal, worker.Options{
		Source: sqlsource.New(d.DB, sqlsource.Options{
			Table: "orders", UnfinishedStates: []string{"open"}, StaleAfter: 24 * time.Hour, StepColumn: "step", OwnerColumn: "owner",
		}),
		// One pass takes them all, so that the Web UI shows the whole story.
		Settings: process.Settings{MaxAutorecoveryCount: d.Orders + ordersAfterCrash},
		Target:   target,
		Logger:   d.Logger,
	})
	if err := recovery.DeclareDead(ctx, firstNode); err != nil {
		return process.Report{}, err
	}
	return recovery.Recover(ctx, worker.RecoverOptions{Progress: d.Progress})
}

// child is the running order service.
type child struct {
	*exec.Cmd
	url string
}

func (d Demo) start(ctx context.Context, node string, orders int) (*child, error) {
	c := &child{Cmd: d.Service(node, orders)}
	var complaint strings.Builder
	c.Stderr = &complaint
	// The pipe to its standard input stays open for as long as this program lives.
	_, noInput := c.StdinPipe()
	output, noOutput := c.StdoutPipe()
	if err := errors.Join(noInput, noOutput); err != nil {
		return nil, err
	}
	if err := c.Start(); err != nil {
		return nil, fmt.Errorf("the order service does not start: %w", err)
	}
	defer context.AfterFunc(ctx, func() { _ = output.Close() })()
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		c.kill()
		return nil, errors.Join(ctx.Err(), fmt.Errorf("the order service has ended: %s", &complaint))
	}
	c.url = strings.TrimSpace(line)
	return c, nil
}

// kill returns once the service is gone, which is all that its errors could say.
func (c *child) kill() {
	_ = c.Process.Kill()
	_ = c.Wait()
}

func (c *child) finishOwnOrders(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.url+"/suppliers-answer", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close() // the ledger says how it went
}
