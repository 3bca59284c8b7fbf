package sqlsource

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/bprecovery/bprecovery/process"
)

// sideTables holds the quoted names of recovery's own tables. Their columns
// begin with bp_, so that none is mistaken for one that Options.Where names.
type sideTables struct {
	// records has a row for each process that recovery has touched.
	records string
	// nodes has a row for each instance that holds a node's name, and one with
	// an empty instance for each node that was declared dead.
	nodes string
	// version has a row for each migration that was made.
	version string
	// schema is empty where it is left to the database.
	schema string
	// exist is false for a source that was opened read-only before they were made.
	exist bool
}

// migrations returns, for each version, the statements that lead to it. Two
// workers may run them at once, so each must do no harm when it is repeated.
func (s *Source) migrations() [][]string {
	d := s.dialect
	return [][]string{{
		fmt.Sprintf(`CREATE TABLE IF NOT EXISTS %s (
  bp_table   %s NOT NULL,
  bp_id      %s NOT NULL,
  bp_phase   %s NOT NULL,
  bp_token   %[4]s NOT NULL,
  bp_at      bigint NOT NULL,
  bp_until   bigint NOT NULL,
  bp_type    %[2]s NOT NULL,
  bp_state   %[5]s NOT NULL,
  bp_step    %[5]s NOT NULL,
  bp_restore %[5]s NOT NULL,
  bp_vouched %[4]s NOT NULL,
  bp_record  %[5]s NOT NULL,
  PRIMARY KEY (bp_table, bp_id)
)%s`, s.side.records, d.keyType(600), d.keyType(process.MaxIDBytes), d.keyType(32), d.textType, d.tableOptions),
		fmt.Sprintf(`CREATE TABLE IF NOT EXISTS %s (
  bp_table    %s NOT NULL,
  bp_node     %[2]s NOT NULL,
  bp_instance %s NOT NULL,
  bp_since    bigint NOT NULL,
  bp_until    bigint NOT NULL,
  PRIMARY KEY (bp_table, bp_node, bp_instance)
)%s`, s.side.nodes, d.keyType(600), d.keyType(32), d.tableOptions),
		fmt.Sprintf(`CREATE TABLE IF NOT EXISTS %s (
  bp_version bigint NOT NULL PRIMARY KEY,
  bp_id      %s NOT NULL
)%s`, s.side.version, d.keyType(32), d.tableOptions),
	}}
}

// migrationsAfter returns the statements that bring the side table from a version to the
// latest. The database draws the id, since one printed script may be run in several.
func (s *Source) migrationsAfter(version int) (statements []string) {
	for i, migration := range s.migrations()[version:] {
		statements = append(statements, migration...)
		statements = append(statements, fmt.Sprintf("INSERT INTO %s (bp_version, bp_id) VALUES (%d, %s)%s",
			s.side.version, version+i+1, s.dialect.randomID, s.dialect.upsert([]string{"bp_version"}, []string{"bp_version"})))
	}
	return statements
}

// nameSide names the side tables, and returns the ids in the version table, oldest first.
func (s *Source) nameSide(ctx context.Context) (ids []string, err error) {
	schema, name := splitName(s.options.SideTable)
	quoted := func(suffix string) string {
		if schema == "" {
			return s.dialect.quote(name + suffix)
		}
		return s.dialect.quote(schema) + "." + s.dialect.quote(name+suffix)
	}
	if len(name) > 55 || name == "" {
		return nil, wrong("sideTable", "must have a name of 1 to 55 bytes: choose one such as bprecovery_state")
	}
	records, exists, err := s.findTable(ctx, schema, name)
	if err != nil {
		return nil, err
	}
	if exists {
		schema, name = records.schema, records.bare
		columns, err := s.columnsOf(ctx, records.name)
		if err != nil {
			return nil, s.blame(err, "sideTable", "cannot be read: grant SELECT, INSERT, UPDATE and DELETE on it")
		}
		if !slices.ContainsFunc(columns, func(c column) bool { return c.bare == "bp_record" }) {
			return nil, wrong("sideTable", "is %q, a table that is not bprecovery's: choose a name that is free", s.options.SideTable)
		}
	}
	s.side = sideTables{records: quoted(""), nodes: quoted("_nodes"), version: quoted("_version"), schema: schema}
	if _, versioned, err := s.findTable(ctx, schema, name+"_version"); err != nil || !versioned || !exists {
		return nil, err
	}
	ids, err = texts(ctx, s.db, "SELECT bp_id FROM "+s.side.version+" ORDER BY bp_version", s.query())
	if len(ids) > len(s.migrations()) {
		return nil, wrong("sideTable", "has version %d, and this bprecovery knows versions up to %d: upgrade it", len(ids), len(s.migrations()))
	}
	return ids, s.blame(err, "sideTable", "has a version table that cannot be read: grant SELECT on "+s.side.version)
}

const cannotCreate = "cannot be created: have someone who may create tables run what `bprecovery sql schema` prints"

// openSide makes or migrates the side tables if it may, and returns their random id, or "" if there are none.
func (s *Source) openSide(ctx context.Context, access process.Access) (string, error) {
	// PostgreSQL refuses the loser of a race to create a table, even IF NOT EXISTS.
	const tries = 5
	for try := 1; ; try++ {
		ids, err := s.nameSide(ctx)
		if err != nil {
			return "", err
		}
		if len(ids) == len(s.migrations()) || access == process.ReadOnly {
			s.side.exist = len(ids) > 0
			return strings.Join(ids[:min(1, len(ids))], ""), nil
		}
		for _, statement := range s.migrationsAfter(len(ids)) {
			if _, err = s.db.ExecContext(ctx, statement); err != nil {
				break
			}
		}
		if try >= tries && err != nil {
			return "", s.blame(err, "sideTable", cannotCreate)
		}
		if try > tries {
			return "", wrong("sideTable", "was created, and cannot be found again: write its schema before its name")
		}
	}
}
