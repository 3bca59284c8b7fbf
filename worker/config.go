package worker

import (
	"database/sql"
	"errors"
	"maps"

	"go.temporal.io/sdk/client"
	"go.uber.org/zap"

	"github.com/bprecovery/bprecovery/config"
	"github.com/bprecovery/bprecovery/journal"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/sources/journalsource"
	"github.com/bprecovery/bprecovery/sources/sqlsource"
	"github.com/bprecovery/bprecovery/sources/temporalsource"
	"github.com/bprecovery/bprecovery/targets"
)

// FromConfig makes Options of loaded settings. It connects to nothing. db is the
// database at sql.url, and may be nil for another source. If the Options' Source
// is an io.Closer, close it when done.
func FromConfig(settings *config.Config, c client.Client, db *sql.DB, log *zap.Logger) (Options, error) {
	if err := settings.CheckSource(); err != nil {
		return Options{}, err
	}
	o := Options{Settings: settings.Settings, Name: settings.Name, Node: settings.Node, Logger: log}.withDefaults()
	var table *sqlsource.Source
	switch settings.Source {
	case config.SourceSQL:
		table = sqlsource.New(db, TableOptions(settings.SQL))
		o.Source = table
	case config.SourceJournal:
		o.Source = journalsource.Dir(settings.Journal.Dir, journal.Options{
			SyncpointInterval: settings.Journal.SyncpointInterval, MaxFileSize: settings.Journal.MaxFileSize,
			Progress: func(read, total int64) {
				o.Logger.Info("reading the recovery log", zap.Int64("bytes", read), zap.Int64("of", total))
			},
		})
	case config.SourceTemporal:
		o.Source = temporalsource.New(c, temporalsource.Options(settings.Temporal))
	}

	var problems []error
	complete := func(t *process.TypeSettings, described config.Target) {
		var err error
		switch {
		case t.Target != nil || described.IsZero():
		case described.Statement != "":
			t.Target = table.Statement(described.Statement)
		case described.Workflow != "":
			t.Target, err = targets.NewWorkflow(c, described.Workflow, described.WorkflowTaskQueue)
		default:
			t.Target, err = targets.NewHTTP(targets.HTTPOptions{Endpoints: described.Endpoints, Token: described.Token.Reveal()})
		}
		problems = append(problems, err)
	}
	complete(&o.Settings.Defaults, settings.DefaultTarget)
	o.Settings.Types = maps.Clone(o.Settings.Types)
	for name, described := range settings.Targets {
		own := o.Settings.Types[name]
		complete(&own, described)
		o.Settings.Types[name] = own
	}
	return o, errors.Join(problems...)
}

// TableOptions returns the sql.* settings as sqlsource takes them.
func TableOptions(s config.SQL) sqlsource.Options {
	return sqlsource.Options{
		Table: s.Table, UnfinishedStates: s.UnfinishedStates, StaleAfter: s.StaleAfter,
		IDColumn: s.IDColumn, StateColumn: s.StateColumn, UpdatedColumns: s.UpdatedColumns,
		TimeZone: s.TimeZone, MaxAge: s.MaxAge, Where: s.Where, SideTable: s.SideTable,
		TypeColumn: s.TypeColumn, StepColumn: s.StepColumn, DocumentColumn: s.DocumentColumn,
		OwnerColumn: s.OwnerColumn, SequenceColumn: s.SequenceColumn,
		RecoveredState: s.RecoveredState, FailedState: s.FailedState, TerminatedState: s.TerminatedState,
	}
}
