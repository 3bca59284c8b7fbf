package sqlsource

import (
	"context"
	"regexp"
	"slices"
	"strings"
)

// The names that frameworks and people give to columns, the likeliest first,
// as patterns for a name in lower case and without its underscores.
var (
	stateNames    = patterns(`status`, `state`, `(aasm|workflow|current|process)(state|status)`, `.*status(id|code)?`, `.+state`, `phase|stage`)
	updatedNames  = patterns(`updatedat`, `(last|date)?(updated?|modified|changed)(at|on|date|time|ts|timestamp)?`, `.+(updated|modified|changed)(at|on|date|time)?`, `mtime|heartbeat(at)?`)
	createdNames  = patterns(`(date)?(created?|inserted)(at|on|date|time|ts|timestamp)?`)
	typeNames     = patterns(`type|dtype|kind`, `(process|job|order|task|workflow)(type|kind)`)
	stepNames     = patterns(`(last|current|completed)?step`)
	documentNames = patterns(`payload|document`, `data|body|params|input|args|arguments`)
	ownerNames    = patterns(`node(id|name)?|lockedby|worker(id|name)?|host(name)?`)
	deletedNames  = patterns(`deletedat`)
	processTables = regexp.MustCompile(`order|payment|transfer|job|task|process|workflow|saga|invoice|shipment|booking|request|transaction|outbox|refund`)
)

func patterns(names ...string) []*regexp.Regexp {
	compiled := make([]*regexp.Regexp, len(names))
	for i, name := range names {
		compiled[i] = regexp.MustCompile("^(?:" + name + ")$")
	}
	return compiled
}

// pick returns the column that a setting names, or else the first whose name suits. It may be the zero column.
func pick(columns []column, setting string, names []*regexp.Regexp) column {
	_, name := splitName(setting)
	if c, ok := spelled(columns, name, func(c column) string { return c.bare }); ok {
		return c
	}
	for _, pattern := range names {
		for _, c := range columns {
			if pattern.MatchString(strings.NewReplacer("_", "", " ", "").Replace(strings.ToLower(c.bare))) {
				return c
			}
		}
	}
	return column{}
}

func those(columns []column, keep func(column) bool) []column {
	return slices.DeleteFunc(slices.Clone(columns), func(c column) bool { return !keep(c) })
}

// fit reports whether the table has the id, state and time that were named. A default may be absent.
func (o Options) fit(columns []column) bool {
	named := func(o Options) []string {
		return []string{o.IDColumn, o.StateColumn, o.UpdatedColumns[0]}
	}
	defaults := named(Options{}.withDefaults())
	for i, name := range named(o) {
		if name != defaults[i] && pick(columns, name, nil).name == "" {
			return false
		}
	}
	return true
}

// guess reports false for a table with no state or no time of last update, or without a column that was named.
func (s *Source) guess(ctx context.Context, name tableName) (c Candidate, ok bool, err error) {
	columns, err := s.columnsOf(ctx, name.name)
	if err != nil {
		return c, false, err
	}
	given := s.options
	if !given.fit(columns) {
		return c, false, nil
	}
	times := those(columns, func(c column) bool { return c.mayHoldTimes() && !strings.HasPrefix(c.typeName, "BOOL") })
	t := table{tableName: name, state: s.readable(pick(columns, given.StateColumn, stateNames)), updated: pick(times, given.UpdatedColumns[0], updatedNames)}
	if t.state.name == "" || t.updated.name == "" {
		return c, false, nil
	}
	indexes, err := s.indexesOf(ctx, name)
	if err != nil {
		return c, false, err
	}
	unique := those(columns, func(c column) bool {
		return slices.ContainsFunc(indexes, func(i index) bool { return i.makesUnique(c) })
	})
	primary := those(unique, func(c column) bool {
		return slices.ContainsFunc(indexes, func(i index) bool { return i.primary && i.makesUnique(c) })
	})
	id := pick(columns, given.IDColumn, nil)
	if keys := append(primary, unique...); id.name == "" && len(keys) > 0 {
		id = keys[0]
	}
	if slices.ContainsFunc(indexes, func(i index) bool { return i.beginsWith([]column{id}) }) {
		t.id = id // the newest rows can be found without a sort
	}
	c = Candidate{table: t, Options: Options{
		Table: written(name.bare), IDColumn: written(id.bare), StateColumn: written(t.state.bare), UpdatedColumns: []string{written(t.updated.bare)},
		TypeColumn: written(pick(columns, given.TypeColumn, typeNames).bare), StepColumn: written(pick(columns, given.StepColumn, stepNames).bare),
		DocumentColumn: written(pick(columns, given.DocumentColumn, documentNames).bare), OwnerColumn: written(pick(columns, given.OwnerColumn, ownerNames).bare),
	}}
	c.Options.Where = given.Where
	if deleted := pick(times, "", deletedNames); given.Where == "" && deleted.name != "" && deleted.kind != integerKind {
		c.Options.Where = deleted.name + " IS NULL"
	}
	if processTables.MatchString(strings.ToLower(name.bare)) {
		c.score += 2
	}
	if strings.EqualFold(t.state.bare, "status") {
		c.score++
	}
	if found, visible, err := s.findTable(ctx, "", name.bare); err != nil {
		return c, false, err
	} else if !visible || found.name != name.name {
		c.Options.Table = written(name.schema) + "." + c.Options.Table
	}
	created := pick(those(times, func(c column) bool { return c.kind == t.updated.kind }), "", createdNames)
	err = s.addCreated(ctx, &c, created)
	return c, id.name != "" && err == nil, err
}

// addCreated lets the time of creation stand in where rows have none of an update until their first.
func (s *Source) addCreated(ctx context.Context, c *Candidate, created column) error {
	t := c.table
	if created.name == "" || created.name == t.updated.name {
		return nil
	}
	sample := "SELECT " + t.updated.name + " AS bp_updated FROM " + t.name
	if t.id.name != "" {
		sample += " ORDER BY " + t.id.name + " DESC"
	}
	q := s.query()
	untimed, err := texts(ctx, s.db, "SELECT 1 FROM ("+sample+" LIMIT "+q.bind(surveyedRows)+") bp_sample WHERE bp_updated IS NULL LIMIT 1", q)
	if len(untimed) > 0 {
		c.Options.UpdatedColumns = append(c.Options.UpdatedColumns, written(created.bare))
		c.table.updated = s.firstOf([]column{t.updated, created})
	}
	return err
}
