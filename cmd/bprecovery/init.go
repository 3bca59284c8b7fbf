package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bprecovery/bprecovery/config"
	"github.com/bprecovery/bprecovery/sources/sqlsource"
	"github.com/bprecovery/bprecovery/worker"
)

const (
	// shownStates and shownStateBytes keep a column that holds no states from filling the screen.
	shownStates     = 20
	shownStateBytes = 60
)

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "init",
		Short: "Read a database, and print a configuration to start from",
		Long: `Finds the tables at sql.url that look like processes, and prints settings for the
likeliest. It changes nothing. sql.unfinishedStates and sql.staleAfter are left for
you to set. With sql.table, or a column's setting, it takes that in place of its guess.`,
		Example: `  bprecovery init --set sql.url=sqlite:shop.db > bprecovery.properties
  BPRECOVERY_SQL_URL=postgres://app:PASSWORD@localhost/shop bprecovery init --set sql.table=orders`,
		Args: arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error { return a.survey(command.Context()) },
	}
}

func (a *app) survey(ctx context.Context) error {
	settings, err := a.settings()
	if err != nil {
		return err
	}
	db, err := openDatabase(ctx, settings)
	if err != nil {
		return err
	}
	defer db.Close()
	ctx, cancel := context.WithTimeout(ctx, sourcePatience)
	defer cancel()
	candidates, err := sqlsource.Survey(ctx, db, worker.TableOptions(settings.SQL))
	if err != nil {
		return err
	}
	if len(candidates) == 0 {
		return usage("no table shows an id, a state and a time of last update by the names that are set, or by their usual ones: " +
			"name them with --set sql.table=... --set sql.idColumn=... --set sql.stateColumn=... --set sql.updatedColumn=...")
	}
	if a.json {
		return a.out.json(surveyed(candidates))
	}
	a.printConfiguration(settings, candidates[0])
	if len(candidates) > 1 {
		a.comment("", "These tables may hold processes too. For one of them, add --set sql.table=NAME to `bprecovery init`.")
	}
	for _, other := range candidates[1:] {
		a.printStates(other)
	}
	return nil
}

func (a *app) printConfiguration(settings *config.Config, c sqlsource.Candidate) {
	o := c.Options
	a.out.line("# Save this as bprecovery.properties, complete the lines marked TO DO, and run")
	a.comment("`bprecovery check` and `bprecovery recover --dry-run`. Neither changes anything.")
	a.property("source", "sql")
	values := settings.Values()
	switch url := values[slices.IndexFunc(values, func(v config.Value) bool { return v.Key == "sql.url" })]; {
	case url.Value == settings.SQL.URL.Reveal():
		a.property("sql.url", url.Value)
	case strings.HasPrefix(url.From, "environment"), strings.HasPrefix(url.From, ".env"):
		a.comment("sql.url holds a secret, so it stays where it is: " + url.From)
	default:
		a.comment("", "TO DO: the URL holds a secret, so it is left out. Put it in the environment, or in a file .env beside this one:", "  BPRECOVERY_SQL_URL="+url.Value)
	}
	a.out.blank()
	a.property("sql.table", o.Table)
	a.property("sql.idColumn", o.IDColumn)
	a.property("sql.stateColumn", o.StateColumn)
	a.property("sql.updatedColumn", strings.Join(o.UpdatedColumns, ","))
	if o.Where != "" {
		a.property("sql.where", o.Where)
	}
	if zone := settings.SQL.TimeZone; zone != nil {
		a.property("sql.timeZone", zone.String())
	}
	a.printStates(c)
	a.comment("", "TO DO: of these states, those in which a process still has work to do, separated by commas.")
	a.property("#sql.unfinishedStates", "")
	a.comment("", "TO DO: a time longer than your slowest step. An unfinished row that was not updated for this",
		"long is recovered, so a step that can take longer must touch its row.")
	a.property("#sql.staleAfter", "10m")
	if c.NeedsZone {
		a.comment("", "TO DO: these times carry no zone. Name the one in which the application writes them, such as",
			"Europe/Berlin: a wrong one would make live rows look stale. The ages above suppose UTC.")
		a.property("#sql.timeZone", "UTC")
	}
	a.comment("", "What brings a process back. With no target, each is parked as a failed event.")
	a.property("#endpoints", "http://localhost:8080/recover")
	for _, guess := range []struct{ key, column, use string }{
		{"typeColumn", o.TypeColumn, "If this is the process's type, each type can have its own target and retries."},
		{"stepColumn", o.StepColumn, "If this is the last completed step, the target is told it, and a change of it counts as progress."},
		{"documentColumn", o.DocumentColumn, "If the target needs this, it is sent with each call."},
		{"ownerColumn", o.OwnerColumn, "If this names the node that works on the row, a dead node's rows need not wait until they are stale."},
	} {
		if guess.column != "" {
			a.comment("", guess.use)
			a.property("#sql."+guess.key, guess.column)
		}
	}
}

func (a *app) printStates(c sqlsource.Candidate) {
	heading := fmt.Sprintf("%s, by %s and %s", c.Options.Table, c.Options.StateColumn, c.Options.UpdatedColumns[0])
	switch {
	case len(c.States) == 0:
		a.comment("", heading+": no row has a state yet.")
		return
	case c.Sampled:
		heading += " (a sample: a state that only older rows have is not shown)"
	}
	a.comment("", heading+":")
	t := a.out.table()
	t.row("#", "STATE", "ROWS", "OLDEST", "NEWEST")
	for _, s := range c.States[:min(len(c.States), shownStates)] {
		state := s.State
		if len(state) > shownStateBytes {
			state = strings.ToValidUTF8(state[:shownStateBytes], "") + "…"
		}
		t.row("#", propertyValue(state), strconv.Itoa(s.Rows), ago(s.Oldest), ago(s.Newest)) // as it is to be copied
	}
	t.end()
	if len(c.States) > shownStates {
		a.comment(fmt.Sprintf("  and %d more", len(c.States)-shownStates))
	}
}

func ago(age time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case age == 0:
		return "-"
	case age < -time.Minute:
		return "in the future"
	case age < time.Minute:
		return "just now"
	case age < 2*time.Hour:
		return count(int(age/time.Minute), "minute", "minutes") + " ago"
	case age < 2*day:
		return count(int(age/time.Hour), "hour", "hours") + " ago"
	}
	return count(int(age/day), "day", "days") + " ago"
}

// comment writes lines as comments, and an empty one as a blank line.
func (a *app) comment(lines ...string) {
	for _, line := range lines {
		if line == "" {
			a.out.blank()
		} else {
			a.out.line("# %s", line)
		}
	}
}

func (a *app) property(key, value string) { a.out.line("%s=%s", key, propertyValue(value)) }

// propertyValue returns text that a properties file reads back as this value.
func propertyValue(value string) string {
	// JSON's \uXXXX is Java's too, and only the line feed is left to escape.
	return escapeJSON(strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(value))
}

type surveyedTable struct {
	Settings      map[string]string `json:"settings"`
	NeedsTimeZone bool              `json:"needsTimeZone"`
	Sampled       bool              `json:"sampled"`
	States        []surveyedState   `json:"states"`
}

type surveyedState struct {
	State         string `json:"state"`
	Rows          int    `json:"rows"`
	OldestSeconds int64  `json:"oldestSeconds"`
	NewestSeconds int64  `json:"newestSeconds"`
}

func surveyed(candidates []sqlsource.Candidate) (tables []surveyedTable) {
	for _, c := range candidates {
		o := c.Options
		t := surveyedTable{NeedsTimeZone: c.NeedsZone, Sampled: c.Sampled, States: []surveyedState{}, Settings: map[string]string{
			"sql.table": o.Table, "sql.idColumn": o.IDColumn, "sql.stateColumn": o.StateColumn,
			"sql.updatedColumn": strings.Join(o.UpdatedColumns, ","), "sql.where": o.Where,
		}}
		for _, s := range c.States {
			t.States = append(t.States, surveyedState{s.State, s.Rows, int64(s.Oldest.Seconds()), int64(s.Newest.Seconds())})
		}
		tables = append(tables, t)
	}
	return tables
}
