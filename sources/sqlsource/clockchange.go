package sqlsource

import (
	"context"
	"fmt"
	"strconv"
	"strings"
)

// clockChangeReach is further, in seconds, than any zone moves its clocks.
const clockChangeReach = 3 * 60 * 60

// showsInSessionZone reports a TIMESTAMP of MySQL's. It is stored and ordered as
// an instant, but compared as a wall-clock time of the session, and in the
// repeated hour the two disagree.
func (s *Source) showsInSessionZone(c column) bool { return s.dialect == &mysql && c.kind == zonedKind }

// allowForClockChange has a page compare instants where the session's clocks
// change near one of its ends. Elsewhere wall-clock times serve, and suit the index.
func (s *Source) allowForClockChange(ctx context.Context, w *window) error {
	if !s.showsInSessionZone(s.table.updated) {
		return nil
	}
	var instant string
	w.from.time, instant, _ = strings.Cut(w.from.time, "@")
	last, _ := strconv.ParseFloat(instant, 64) // the first page has none, and no clock changed in 1970
	q := s.query()
	changesNear := func(unix int64) string {
		return fmt.Sprintf("COALESCE(TIMESTAMPDIFF(SECOND, %s, %s) <> %d, 0)",
			s.dialect.instant(q, unix-clockChangeReach), s.dialect.instant(q, unix+clockChangeReach), 2*clockChangeReach)
	}
	text := "SELECT " + changesNear(int64(last)) + ", " + changesNear(w.now.Add(-s.options.StaleAfter).Unix())
	var atStart, atEnd bool
	err := s.db.QueryRowContext(ctx, text, q.args...).Scan(&atStart, &atEnd)
	if atStart {
		w.instant = instant
	}
	w.early = w.early || atEnd
	return err
}

// afterInstant is the condition that a row follows the one with that time and the id of afterID.
func (s *Source) afterInstant(q *query, instant string, afterID func() string) string {
	updated := s.table.updated.name
	exact := func() string { return "CAST(" + q.bind(instant) + " AS DECIMAL(20, 6))" }
	return fmt.Sprintf("%[1]s > FROM_UNIXTIME(%[2]s - %[3]d) AND (UNIX_TIMESTAMP(%[1]s) > %[4]s OR UNIX_TIMESTAMP(%[1]s) = %[5]s AND %[6]s)",
		updated, exact(), clockChangeReach, exact(), exact(), afterID())
}
