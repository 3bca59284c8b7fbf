package config

import (
	"time"

	"github.com/bprecovery/bprecovery/process"
)

// The limits that only settings have. The others are in package process.
const (
	maxFileBytes  = 4 << 20
	maxValueBytes = 64 << 10
	maxNameBytes  = 200 // name and node, which become parts of Temporal's ids
	maxRate       = 1e9
	minRate       = 0.001
	maxDuration   = 36500 * 24 * time.Hour
	minLogFile    = 64 << 10
	maxLogFile    = 1 << 40
)

// scope says under which names a key may stand, beside the top level.
type scope string

const (
	topLevel  scope = ""
	perType   scope = "process"
	perModule scope = "module"
)

type key struct {
	name  string
	scope scope
	// byDefault is empty for a key with no default. Only such a key can be cleared by an empty value.
	byDefault string
	// help finishes the sentence "set it to ...".
	help    string
	runtime bool
	// mask is set for a key whose value may hold a secret.
	mask  func(string) string
	field field
}

var (
	retryCount = whole(0, process.MaxRetryCount)
	retryDelay = duration(0, process.MaxRetryDelay)
	port       = whole(0, 65535)
)

// keys is every setting, in the order of the manual.
var keys = []*key{
	{name: "maxAutorecoveryCount", byDefault: "1000", runtime: true, help: "the most processes in one pass",
		field: setting(whole(1, process.MaxPool), func(p place) *int { return &p.Settings.MaxAutorecoveryCount })},
	{name: "numberOfThreads", byDefault: "10", runtime: true, help: "the number of batches that are open at once",
		field: setting(whole(1, process.MaxThreads), func(p place) *int { return &p.Settings.NumberOfThreads })},
	{name: "batchSize", byDefault: "10", runtime: true, help: "the most processes in a batch",
		field: setting(whole(1, process.MaxBatchSize), func(p place) *int { return &p.Settings.BatchSize })},
	{name: "maxRate", byDefault: "none", runtime: true, help: "the average calls a second over all workers",
		field: setting(rate, func(p place) *float64 { return &p.Settings.MaxRate })},
	{name: "sweepInterval", byDefault: "1m", runtime: true, help: "the time between passes, or 0 for passes only on a signal",
		field: optional(duration(0, maxDuration), func(p place) **time.Duration { return &p.Settings.SweepInterval })},
	{name: "maxRecoveries", byDefault: "3", runtime: true, help: "the number of recoveries with no progress that park a process",
		field: setting(whole(1, process.MaxRetryCount), func(p place) *int { return &p.Settings.MaxRecoveries })},
	{name: "asyncRetryCount", scope: perModule, byDefault: "0", runtime: true, help: "the number of retries after an unmodeled fault",
		field: setting(retryCount, func(p place) *int { return p.asyncRetryCount })},
	{name: "asyncRetryDelay", byDefault: "1s", runtime: true, help: "the wait before the first asynchronous retry, which then doubles",
		field: optional(retryDelay, func(p place) **time.Duration { return &p.Settings.AsyncRetryDelay })},

	{name: "name", help: "the end of the workflow id and task queue, `bprecovery-<name>`",
		field: local(shortText(maxNameBytes), func(p place) *string { return &p.Name })},
	{name: "node", help: "the application's own name in the owner column",
		field: local(shortText(maxNameBytes), func(p place) *string { return &p.Node })},
	{name: "source", help: "sql, journal or temporal",
		field: local(oneOf(SourceSQL, SourceJournal, SourceTemporal), func(p place) *Source { return &p.Source })},
	{name: "dataDir", byDefault: ".bprecovery", help: "the folder for the embedded server's files",
		field: local(plainText, func(p place) *string { return &p.DataDir })},
	{name: "embedded.port", byDefault: "7233", help: "the embedded server's port, or 0 for a free one",
		field: local(port, func(p place) *int { return &p.Embedded.Port })},
	{name: "embedded.uiPort", byDefault: "8233", help: "the embedded Web UI's port, or 0 for a free one",
		field: local(port, func(p place) *int { return &p.Embedded.UIPort })},
	{name: "metricsAddress", byDefault: "off", help: "the host and port that serve `/metrics`, `/healthz` and `/readyz`",
		field: local(listenAddress, func(p place) *string { return &p.MetricsAddress })},

	{name: "level", scope: perType, help: "resume, restart, manual or terminate",
		field: setting(oneOf(process.LevelResume, process.LevelRestart, process.LevelManual, process.LevelTerminate),
			func(p place) *process.Level { return &p.own.Level })},
	{name: "endpoints", scope: perType, mask: maskEndpoints, help: "the URL of an HTTP target, then its alternates",
		field: local(endpoints, func(p place) *URLs { return &p.target.Endpoints })},
	{name: "token", scope: perType, mask: maskAll, help: "the bearer token for the endpoints",
		field: local(token, func(p place) *Secret { return &p.target.Token })},
	{name: "workflow", scope: perType, help: "the workflow type that a workflow target starts",
		field: local(plainText, func(p place) *string { return &p.target.Workflow })},
	{name: "workflowTaskQueue", scope: perType, help: "the task queue that the workflow's own workers poll",
		field: local(plainText, func(p place) *string { return &p.target.WorkflowTaskQueue })},
	{name: "statement", scope: perType, help: "one SQL statement, with `:id` as a bound parameter",
		field: local(anyText, func(p place) *string { return &p.target.Statement })},
	{name: "timeout", scope: perType, byDefault: "30s", runtime: true, help: "the longest time for one call",
		field: setting(duration(time.Millisecond, process.MaxTimeout), func(p place) *time.Duration { return &p.own.Timeout })},
	{name: "module", scope: perType, help: "the module whose asynchronous retry count applies",
		field: setting(shortText(process.MaxTypeBytes), func(p place) *string { return &p.own.Module })},
	{name: "retryOn", scope: perType, runtime: true, help: "never, any, modeled or unmodeled",
		field: setting(oneOf(process.RetryNever, process.RetryAny, process.RetryModeled, process.RetryUnmodeled),
			func(p place) *process.RetryOn { return &p.own.RetryOn })},
	{name: "retryCount", scope: perType, runtime: true, help: "the number of retries after the first call",
		field: optional(retryCount, func(p place) **int { return &p.own.RetryCount })},
	{name: "retryDelay", scope: perType, runtime: true, help: "the fixed wait before each retry",
		field: optional(retryDelay, func(p place) **time.Duration { return &p.own.RetryDelay })},
	{name: "transaction", scope: perType, byDefault: "requiresOwn", runtime: true, help: "requiresOwn, commitBefore, commitAfter or participates",
		field: setting(oneOf(process.RequiresOwn, process.CommitBefore, process.CommitAfter, process.Participates),
			func(p place) *process.Transaction { return &p.own.Transaction })},
	{name: "storeAfter", scope: perType, byDefault: "10", runtime: true, help: "the number of first calls in a row with unmodeled faults that store the type, or 0 for never",
		field: optional(whole(0, process.MaxPool), func(p place) **int { return &p.own.StoreAfter })},
	{name: "continueOnError", scope: perType, byDefault: "false", runtime: true, help: "whether later processes with the same sequence key pass a failed event",
		field: optional(boolean, func(p place) **bool { return &p.own.ContinueOnError })},

	{name: "sql.url", mask: maskDatabaseURL, help: "the database, as `postgres://...`, `mysql://...` or `sqlite:PATH`",
		field: local(databaseURL, func(p place) *Secret { return &p.SQL.URL })},
	{name: "sql.table", help: "the table with one row for each process, such as `orders` or `shop.orders`",
		field: local(identifier, func(p place) *string { return &p.SQL.Table })},
	{name: "sql.unfinishedStates", help: "the states in which a process is not finished, such as `new,running`",
		field: local(states, func(p place) *[]string { return &p.SQL.UnfinishedStates })},
	{name: "sql.staleAfter", help: "a time longer than your slowest step, such as `10m`",
		field: local(duration(time.Millisecond, maxDuration), func(p place) *time.Duration { return &p.SQL.StaleAfter })},
	{name: "sql.idColumn", byDefault: "id", help: "the column of the process's id",
		field: local(identifier, func(p place) *string { return &p.SQL.IDColumn })},
	{name: "sql.stateColumn", byDefault: "status", help: "the column of its state",
		field: local(identifier, func(p place) *string { return &p.SQL.StateColumn })},
	{name: "sql.updatedColumn", byDefault: "updated_at", help: "the column of its last update, or a list of which the first that is not NULL counts",
		field: local(list, func(p place) *[]string { return &p.SQL.UpdatedColumns })},
	{name: "sql.timeZone", help: "the zone of times that carry none, such as `UTC` or `Europe/Berlin`",
		field: local(timeZone, func(p place) **time.Location { return &p.SQL.TimeZone })},
	{name: "sql.maxAge", help: "the age past which rows are left alone",
		field: local(orNone(duration(time.Millisecond, maxDuration)), func(p place) *time.Duration { return &p.SQL.MaxAge })},
	{name: "sql.sideTable", byDefault: "bprecovery_state", help: "the table in which recovery keeps its own state",
		field: local(identifier, func(p place) *string { return &p.SQL.SideTable })},
	{name: "sql.typeColumn", help: "the column of the process's type",
		field: local(identifier, func(p place) *string { return &p.SQL.TypeColumn })},
	{name: "sql.stepColumn", help: "the column of its last completed step",
		field: local(identifier, func(p place) *string { return &p.SQL.StepColumn })},
	{name: "sql.documentColumn", help: "the column of its document",
		field: local(identifier, func(p place) *string { return &p.SQL.DocumentColumn })},
	{name: "sql.ownerColumn", help: "the column of the node that runs it",
		field: local(identifier, func(p place) *string { return &p.SQL.OwnerColumn })},
	{name: "sql.sequenceColumn", help: "the column of its sequence key",
		field: local(identifier, func(p place) *string { return &p.SQL.SequenceColumn })},
	{name: "sql.where", help: "an extra condition on the rows, in SQL",
		field: local(anyText, func(p place) *string { return &p.SQL.Where })},
	{name: "sql.recoveredState", help: "the state that a row gets after a successful call",
		field: local(plainText, func(p place) *string { return &p.SQL.RecoveredState })},
	{name: "sql.failedState", help: "the state that a row gets when it becomes a failed event",
		field: local(plainText, func(p place) *string { return &p.SQL.FailedState })},
	{name: "sql.terminatedState", help: "the state that a row gets when it is terminated",
		field: local(plainText, func(p place) *string { return &p.SQL.TerminatedState })},

	{name: "journal.dir", help: "the folder of the recovery log",
		field: local(plainText, func(p place) *string { return &p.Journal.Dir })},
	{name: "journal.syncpointInterval", byDefault: "30s", help: "the time between syncpoints",
		field: local(duration(time.Millisecond, maxDuration), func(p place) *time.Duration { return &p.Journal.SyncpointInterval })},
	{name: "journal.maxFileSize", byDefault: "256MiB", help: "the size at which the log changes to its other file",
		field: local(size(minLogFile, maxLogFile), func(p place) *int64 { return &p.Journal.MaxFileSize })},

	{name: "temporal.query", help: "a visibility query for the workflows to recover, such as `ExecutionStatus='Failed'`",
		field: local(anyText, func(p place) *string { return &p.Temporal.Query })},
	{name: "temporal.namespace", help: "the namespace of those workflows, where it is not the client's",
		field: local(plainText, func(p place) *string { return &p.Temporal.Namespace })},
	{name: "temporal.cause", help: "text that a workflow's failure must hold",
		field: local(anyText, func(p place) *string { return &p.Temporal.Cause })},
	{name: "temporal.allowRepeat", byDefault: "false", help: "whether a reset may repeat work that had completed",
		field: local(boolean, func(p place) *bool { return &p.Temporal.AllowRepeat })},
}
