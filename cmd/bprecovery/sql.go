package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bprecovery/bprecovery/config"
	"github.com/bprecovery/bprecovery/sources/sqlsource"
	"github.com/bprecovery/bprecovery/worker"
)

func (a *app) sqlCommand() *cobra.Command {
	const example = "  bprecovery sql schema > bprecovery.sql"
	command := &cobra.Command{Use: "sql", Short: "Print the SQL that recovery needs in the database", Example: example}
	command.AddCommand(&cobra.Command{
		Use:     "schema",
		Short:   "Print the side table's DDL and the recommended index",
		Long:    "Prints the statements for an account that may create tables to run. It reads the table's columns and changes nothing.",
		Example: example,
		Args:    arguments(0, 0),
		RunE:    func(command *cobra.Command, _ []string) error { return a.schema(command.Context()) },
	})
	return command
}

func (a *app) schema(ctx context.Context) error {
	settings, err := a.settings()
	if err != nil {
		return err
	}
	if err := settings.CheckSource(); err != nil {
		return err
	}
	if settings.Source != config.SourceSQL {
		return usage("source is %s, which keeps nothing in a database: `bprecovery sql schema` is for source=sql", settings.Source)
	}
	db, err := openDatabase(ctx, settings)
	if err != nil {
		return err
	}
	defer db.Close()
	tables, indexes, err := sqlsource.New(db, worker.TableOptions(settings.SQL)).Schema(ctx)
	if err != nil {
		return err
	}
	if a.json {
		return a.out.json(map[string][]string{"tables": tables, "indexes": append([]string{}, indexes...)})
	}
	a.printStatements("Where recovery keeps its own state.", tables)
	a.out.blank()
	a.printStatements("Recommended, to keep recovery quick on a large table.", indexes)
	return nil
}

func (a *app) printStatements(comment string, statements []string) {
	a.out.line("-- %s", comment)
	for _, statement := range statements {
		for line := range strings.SplitSeq(statement+";", "\n") {
			a.out.line("%s", strings.ReplaceAll(line, "\t", "  "))
		}
	}
}
