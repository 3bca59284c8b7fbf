package sqlsource

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/bprecovery/bprecovery/process"
)

// Warning is something that recovery can run with, but that should be mended.
type Warning struct {
	Problem string
	// Statement mends it, where one can.
	Statement string
}

// Check verifies all that Open with ReadWrite and a pass will need, and changes
// nothing. Its error holds a *process.SettingError for each thing that is wrong.
func (s *Source) Check(ctx context.Context) (warnings []Warning, err error) {
	s = s.draft()
	err = s.patiently(ctx, func() error {
		if _, err := s.checkSettings(ctx); err != nil {
			return err
		}
		if _, err := s.openSide(ctx, process.ReadOnly); err != nil {
			return err
		}
		checkSide := s.checkCreatable
		if s.side.exist {
			checkSide = s.checkSideWritable
		}
		warnings, err = s.checkIndexes(ctx)
		return errors.Join(err, s.checkWritable(ctx), checkSide(ctx))
	})
	return warnings, err
}

func (s *Source) checkIndexes(ctx context.Context) (warnings []Warning, err error) {
	t := s.table
	if t.form == view {
		return []Warning{{Problem: t.bare + " is a view, so its indexes were not checked: the table behind it needs a unique one on the id, and one on the state, the time and the id"}}, nil
	}
	present, err := s.indexesOf(ctx, t.tableName)
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(present, func(i index) bool { return i.makesUnique(t.id) }) {
		warning := Warning{Problem: "sql.idColumn is " + t.id.bare + ", which has no unique index: a pass stops if two rows share an id"}
		if t.form != partitioned { // there a unique index has to hold the partition key
			unique := s.indexOn("_bprecovery_id", t.id)
			unique.unique = true
			warning.Statement = s.createIndex(unique)
		}
		warnings = append(warnings, warning)
	}
	for _, wanted := range s.recommendedIndexes() {
		if !slices.ContainsFunc(present, func(i index) bool { return i.beginsWith(wanted.columns) }) {
			var names []string
			for _, c := range wanted.columns {
				names = append(names, c.bare)
			}
			warnings = append(warnings, Warning{
				Problem:   t.bare + " has no index on " + strings.Join(names, ", ") + ", so a sweep may read the whole table",
				Statement: s.createIndex(wanted),
			})
		}
	}
	return warnings, nil
}
