package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/api/enums/v1"

	"github.com/bprecovery/bprecovery/config"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/sources/sqlsource"
	"github.com/bprecovery/bprecovery/worker"
)

// sourcePatience is how long a source that has answered once gets for all its checks.
const sourcePatience = time.Minute

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Verify the connections, the columns and the privileges",
		Long: `Verifies all that a pass will need, and says how to mend each thing that fails.
It calls no target and changes nothing. Exit status: 0 with warnings at most,
2 for a wrong setting or a missing privilege, 1 for something that is down.`,
		Example: `  bprecovery check
  bprecovery check --json | jq '.[] | select(.result != "ok")'`,
		Args: arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error { return a.check(command.Context()) },
	}
}

// finding is the result of one check.
type finding struct {
	Check string `json:"check"`
	// Result is "ok", "warning" or "failed".
	Result string `json:"result"`
	Detail string `json:"detail"`
	// Statement is SQL that mends a warning.
	Statement string `json:"statement,omitempty"`

	status int
}

func warning(check, detail string) finding {
	return finding{Check: check, Result: "warning", Detail: detail}
}

// found gives a finding for each of the errors in err, or one that all is well.
func found(check, well string, err error) []finding {
	if err == nil {
		return []finding{{Check: check, Result: "ok", Detail: well}}
	}
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return []finding{{Check: check, Result: "failed", Detail: strings.Join(strings.Fields(err.Error()), " "), status: exitStatus(err)}}
	}
	var findings []finding
	for _, part := range joined.Unwrap() {
		findings = append(findings, found(check, "", part)...)
	}
	return findings
}

func (a *app) check(ctx context.Context) error {
	settings, err := a.settings()
	if err != nil {
		return err
	}
	if err := errors.Join(settings.CheckSource(), settings.CheckLevels()); err != nil {
		return err
	}
	d := &deployment{settings: settings}
	defer a.close(d)
	findings := a.checkTemporal(ctx, d)
	findings = slices.Concat(findings, a.checkProcesses(ctx, d), checkTargets(ctx, settings), checkTaskQueues(ctx, d))
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err := a.printFindings(findings); err != nil {
		return err
	}
	failed := slices.DeleteFunc(findings, func(f finding) bool { return f.status == 0 })
	if len(failed) == 0 {
		return nil
	}
	err = errors.New(count(len(failed), "check", "checks") + " failed")
	if slices.ContainsFunc(failed, func(f finding) bool { return f.status == exitUsage }) {
		return usageError{err}
	}
	return err
}

func (a *app) printFindings(findings []finding) error {
	if a.json {
		return a.out.json(findings)
	}
	t := a.out.table()
	for _, f := range findings {
		t.row(f.Result, f.Check, f.Detail)
		if f.Statement != "" {
			t.row("", "", f.Statement+";")
		}
	}
	t.end()
	return nil
}

// checkTemporal leaves a client in d if a configured server answers. It never starts the embedded one.
func (a *app) checkTemporal(ctx context.Context, d *deployment) []finding {
	options, err := temporalOptions(d.settings.TemporalEnv, d.settings.Source)
	switch {
	case err != nil:
	case options.HostPort != "":
		if err = a.connectTemporal(ctx, d, options, needs{readOnly: true}); err != nil {
			d.temporal = nil
		}
	default:
		return found("Temporal", "TEMPORAL_ADDRESS is not set, so the embedded server is used, with its files in "+d.settings.DataDir, checkEmbedded(d.settings.DataDir, d.settings.Embedded))
	}
	return found("Temporal", options.HostPort+" answers, and has the namespace "+options.Namespace, err)
}

func (a *app) checkProcesses(ctx context.Context, d *deployment) (findings []finding) {
	settings := d.settings
	var db *sql.DB
	if settings.Source == config.SourceSQL {
		var err error
		db, err = openDatabase(ctx, settings)
		if findings = found("database", "it answers, and lets us in", err); err != nil {
			return findings
		}
		defer db.Close()
	}
	if settings.Source == config.SourceTemporal && d.temporal == nil {
		return []finding{warning("source", "temporal.query was not tried, since that takes Temporal")}
	}
	options, err := worker.FromConfig(settings, cmp.Or(d.temporal, noTemporal), db, a.log)
	if err != nil {
		return append(findings, found("targets", "", err)...)
	}
	ctx, cancel := context.WithTimeout(ctx, sourcePatience)
	defer cancel()
	table, ok := options.Source.(*sqlsource.Source)
	if !ok {
		_, err := options.Source.Open(ctx, process.ReadOnly)
		if settings.Source == config.SourceJournal {
			return found("source", "the recovery log in "+settings.Journal.Dir+" can be read", err)
		}
		return found("source", "the server accepts temporal.query", err)
	}
	warnings, err := table.Check(ctx)
	findings = append(findings, found("table", settings.SQL.Table+": its columns and states, the statements, the side tables and the privileges are in order", err)...)
	for _, w := range warnings {
		findings = append(findings, finding{Check: "index", Result: "warning", Detail: w.Problem, Statement: w.Statement})
	}
	return findings
}

func targetsOf(settings *config.Config) []config.Target {
	return append(slices.Collect(maps.Values(settings.Targets)), settings.DefaultTarget)
}

// checkTaskQueues only warns: a workflow is started all the same, and waits for a worker.
func checkTaskQueues(ctx context.Context, d *deployment) (findings []finding) {
	queues := map[string]bool{}
	for _, target := range targetsOf(d.settings) {
		if target.Workflow != "" && d.temporal != nil {
			queues[target.WorkflowTaskQueue] = true
		}
	}
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	for _, queue := range slices.Sorted(maps.Keys(queues)) {
		described, err := d.temporal.DescribeTaskQueue(ctx, queue, enums.TASK_QUEUE_TYPE_WORKFLOW)
		if err == nil && len(described.GetPollers()) == 0 {
			findings = append(findings, warning("task queue", "no worker polls "+queue+", so its workflows would wait: start one, or correct workflowTaskQueue"))
		} else {
			findings = append(findings, found("task queue", "a worker polls "+queue, err)...)
		}
	}
	return findings
}

// checkTargets connects to each endpoint's host once, to all at the same time.
func checkTargets(ctx context.Context, settings *config.Config) []finding {
	if settings.Source != config.SourceTemporal && settings.DefaultTarget.IsZero() && len(settings.Targets) == 0 {
		return []finding{warning("targets", "there are none, so no process is called: set endpoints, workflow or statement")}
	}
	hosts := map[string]*url.URL{}
	for _, target := range targetsOf(settings) {
		for _, endpoint := range target.Endpoints {
			if u, err := url.Parse(endpoint); err == nil { // the settings have refused any other
				u = &url.URL{Scheme: u.Scheme, Host: u.Host} // the rest may hold secrets
				hosts[u.String()] = u
			}
		}
	}
	findings := make([][]finding, len(hosts))
	var dialling sync.WaitGroup
	for i, host := range slices.Sorted(maps.Keys(hosts)) {
		dialling.Go(func() { findings[i] = checkHost(ctx, hosts[host]) })
	}
	dialling.Wait()
	return slices.Concat(findings...)
}

// checkHost makes the connection that a call would make, and sends no request.
func checkHost(ctx context.Context, host *url.URL) []finding {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	what := host.String()
	if proxy, err := http.ProxyFromEnvironment(&http.Request{URL: host}); err == nil && proxy != nil {
		host, what = proxy, "the proxy "+proxy.Host+" for "+what
	}
	dial, port := new(net.Dialer).DialContext, "80"
	if host.Scheme == "https" {
		dial, port = new(tls.Dialer).DialContext, "443"
	}
	conn, err := dial(ctx, "tcp", net.JoinHostPort(host.Hostname(), cmp.Or(host.Port(), port)))
	switch {
	case err == nil:
		_ = conn.Close()
	case errors.As(err, new(*tls.CertificateVerificationError)), errors.As(err, new(tls.RecordHeaderError)):
		err = usage("TLS to %s fails: correct endpoints, or name the certificate's authority in SSL_CERT_FILE (%w)", what, err)
	default:
		err = fmt.Errorf("%s accepts no connection: start the service, or correct endpoints (%w)", what, err)
	}
	return found("endpoint", what+" accepts a connection; no request was sent", err)
}
