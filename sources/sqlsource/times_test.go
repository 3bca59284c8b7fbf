package sqlsource_test

import (
	"fmt"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/bprecovery/bprecovery/internal/testbed"
	"github.com/bprecovery/bprecovery/process"
	"github.com/bprecovery/bprecovery/sources/sqlsource"
)

func TestEveryKindOfTime(t *testing.T) {
	onEach(t, func(s *shop) {
		// The session's zone is neither ours nor the application's.
		s.connect(s.db.URL + s.by("", "&TimeZone=Pacific/Auckland&DateStyle=German", "&time_zone=%27%2B12:00%27"))
		zone, err := time.LoadLocation("America/Los_Angeles")
		s.must(err)
		s.options.TimeZone, s.options.RecoveredState = zone, "done"
		text := func(layout string) func(time.Time) string {
			return func(at time.Time) string { return "'" + at.In(zone).Format(layout) + "'" }
		}
		seconds := func(at time.Time) string { return fmt.Sprint(at.Unix()) }
		mixed := 0
		for i, c := range []struct {
			column  string
			literal func(time.Time) string
		}{
			{s.by("datetime", "timestamp", "datetime(6)"), text("2006-01-02 15:04:05.000000")},
			{s.by("datetime", "timestamp(0)", "datetime"), text(time.DateTime)},
			{s.by("timestamp", "timestamptz", ""), text(time.RFC3339Nano)},
			{s.by("", "", "timestamp(3) NULL"), func(at time.Time) string { return "FROM_UNIXTIME(" + seconds(at) + ".125)" }},
			{"varchar(60)", text(time.RFC3339)},
			{"text", text("2006-01-02 15:04:05.999999999 -0700 MST")},
			{"text", text("2006-01-02T15:04")},
			{"text", func(at time.Time) string { return "'" + seconds(at) + "'" }},
			{"integer", seconds},
			{"double precision", func(at time.Time) string { return seconds(at) + ".123456" }},
			{"decimal(16, 3)", func(at time.Time) string { return seconds(at) + ".5" }},
			{"bigint", func(at time.Time) string { mixed++; return seconds(at) + []string{"", "000"}[mixed%2] }},
			{s.by("real", "", ""), func(at time.Time) string { return "julianday(" + seconds(at) + ", 'unixepoch')" }},
		} {
			if c.column == "" {
				continue
			}
			s.options.Table = fmt.Sprint("times", i)
			s.exec("CREATE TABLE %s (id int PRIMARY KEY, status varchar(9), updated_at %s, created_at %[2]s)", s.options.Table, c.column)
			now := time.Now()
			for id, minutes := range []int{12, 12, 12, 600, 8, 0, -600} {
				s.exec("INSERT INTO %s VALUES (%d, 'open', %s, %s)", s.options.Table, id, c.literal(now.Add(time.Duration(-minutes)*time.Minute)), c.literal(now.Add(-time.Hour)))
			}
			s.exec("INSERT INTO %s VALUES (7, 'open', NULL, %s), (8, 'open', NULL, %s)", s.options.Table, c.literal(now.Add(-time.Hour)), c.literal(now))
			s.liveThrough("0", "1", "2", "3")
			s.equal(c.column+": with no time", len(s.scan(process.Scan{Limit: 1})), 2)
			s.equal(c.column+": by its creation", s.with(func(o *sqlsource.Options) { o.UpdatedColumns = []string{"updated_at", "created_at"} }).orphans(), "[7]")
		}
	})
}

func TestTimesThatAreNone(t *testing.T) {
	onEach(t, func(s *shop) {
		judged := func() map[string]string {
			verdicts := map[string]string{}
			for _, e := range s.open().scan(process.Scan{Limit: 1}) {
				verdicts[e.ID] += map[[2]bool]string{{true, false}: "orphan", {false, false}: "skipped", {false, true}: "flawed"}[[2]bool{e.Standing == process.Orphan, e.Flaw != ""}]
			}
			return verdicts
		}
		s.orders(4).exec("UPDATE orders SET updated_at = CASE id WHEN 1 THEN 0 WHEN 2 THEN 100000000000000 WHEN 3 THEN 99999999999999 ELSE updated_at END")
		s.equal("numbers", judged(), "map[1:skipped 2:flawed 4:orphan]")

		s.options.Table, s.options.TimeZone = "dates", time.UTC
		for _, column := range []string{s.by("text", "timestamp", "datetime"), s.by("datetime", "timestamptz", "timestamp")} {
			s.exec("CREATE TABLE dates (id int PRIMARY KEY, status varchar(9), updated_at %s NOT NULL)", column)
			s.exec("INSERT %s INTO dates VALUES (1, 'open', '%s'), (2, 'open', '%[2]s'), (3, 'open', '%s'), (4, 'open', '2020-01-01 00:00:00')",
				s.by("", "", "IGNORE"), s.by("0001-01-01 00:00:00+00:00", "-infinity", "0000-00-00 00:00:00"), s.by("9999-12-31 23:59:59", "infinity", "2038-01-01"))
			s.equal(column, judged(), "map[1:skipped 2:skipped 4:orphan]")
			s.equal("the end of time", s.read("3").Standing, process.Live)
			s.exec("DROP TABLE dates")
		}
	})
}

// A table from before strict mode holds dates that MySQL now refuses as values.
func TestAPageMayEndOnADateThatIsNone(t *testing.T) {
	t.Parallel()
	s := newShop(t, testbed.MySQL(t))
	s.options.TimeZone = time.UTC
	s.exec("CREATE TABLE orders (id int PRIMARY KEY, status varchar(9), updated_at datetime(6) NOT NULL, KEY (status, updated_at, id))")
	var want []string
	for i, at := range []string{"0000-00-00", "0000-00-00", "2020-00-00", "2020-01-31", "2020-02-00 10:00:00.000001", "2020-02-00 10:00:00.000001",
		"2020-02-00 10:00:00.000002", "2020-02-01", "2020-02-30", "2020-02-30", "2020-03-01"} {
		s.exec("/*M! SET STATEMENT sql_mode = 'ALLOW_INVALID_DATES' FOR */ INSERT /*+ SET_VAR(sql_mode = 'ALLOW_INVALID_DATES') */ INTO orders VALUES (%d, 'open', '%s')", i, at)
		want = append(want, fmt.Sprint(i))
	}
	var listed []string
	for _, e := range s.open().scan(process.Scan{Limit: 1}) {
		listed = append(listed, e.ID)
	}
	s.equal("listed", listed, want)
	s.equal("orphans", s.orphans(), "[3 7 10]")
}

func TestSomeUnreadableTimesAreNoWrongSetting(t *testing.T) {
	onEach(t, func(s *shop) {
		s.exec("CREATE TABLE orders (id int PRIMARY KEY, status varchar(9), updated_at varchar(40))")
		s.exec("INSERT INTO orders SELECT n, 'done', 'long ago' FROM %s", s.numbers(200))
		_, err := s.opening(process.ReadOnly)
		s.wantSetting(err, "sql.updatedColumn")
		s.exec("INSERT INTO orders VALUES (201, 'open', '2020-01-01T00:00:00Z')")
		s.equal("behind finished rows that are unreadable", s.open().orphans(), "[201]")
		s.exec("UPDATE orders SET updated_at = CASE status WHEN 'open' THEN 'yesterday' ELSE '2020-01-01T00:00:00Z' END")
		s.equal("the only unfinished row is unreadable", s.open().read("201").Flaw != "", true)
	})
}

func TestMaxAge(t *testing.T) {
	onEach(t, func(s *shop) {
		s.orders(2).exec("UPDATE orders SET updated_at = 1700000000 WHERE id = 1")
		s.options.MaxAge = 24 * time.Hour
		s.equal("orphans", s.open().orphans(), "[2]")
		s.options.MaxAge = s.options.StaleAfter
		_, err := sqlsource.New(s.pool, s.options).Open(s.Context(), process.ReadOnly)
		s.wantSetting(err, "sql.maxAge", "sql.staleAfter")
	})
}

func TestATriggerThatBumpsTheTime(t *testing.T) {
	onEach(t, func(s *shop) {
		s.orders(2)
		if s.db.Name == "postgres" {
			s.exec("CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.updated_at = extract(epoch FROM now()) * 1000; RETURN NEW; END'")
		}
		s.exec("CREATE TRIGGER touch %s", s.by(
			"AFTER UPDATE OF status ON orders BEGIN UPDATE orders SET updated_at = CAST(unixepoch('subsec') * 1000 AS int) WHERE id = NEW.id; END",
			"BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION touch()",
			"BEFORE UPDATE ON orders FOR EACH ROW SET NEW.updated_at = UNIX_TIMESTAMP(NOW(3)) * 1000"))
		s.options.FailedState = "failed"
		s.open().mark(process.PhaseFailed, "1", "2")
		s.mark(process.PhaseWaiting, "1", "2")
		s.equal("resubmitted", s.open().orphans(), "[1 2]")
		s.mark(process.PhaseCalling, "1")
		s.equal("once it is claimed", s.read("1").Standing, process.Orphan)
		listed := s.read("2").Version
		s.await("the application's write shows", func() bool {
			s.exec("UPDATE orders SET status = 'open' WHERE id = 2")
			return s.read("2").Version != listed
		})
		s.equal("once the application has touched it", s.read("2").Standing, process.Live)
	})
}

func TestTheRepeatedHourOfAZonelessColumn(t *testing.T) {
	onEach(t, func(s *shop) {
		s.exec("CREATE TABLE orders (id int PRIMARY KEY, status varchar(9), updated_at %s)", s.by("datetime", "timestamp", "datetime"))
		s.exec("INSERT INTO orders VALUES (1, 'open', '2023-10-29 02:30:00'), (2, 'open', '2023-03-26 02:30:00')")
		s.options.TimeZone, _ = time.LoadLocation("Europe/Berlin")
		s.equal("the later of two readings", s.open().read("1").Updated.UTC(), "2023-10-29 01:30:00 +0000 UTC")
		s.equal("in the skipped hour", s.read("2").Updated.UTC(), "2023-03-26 01:30:00 +0000 UTC")
	})
}

func TestTheRepeatedHourOfAMySQLTimestamp(t *testing.T) {
	t.Parallel()
	s := newShop(t, testbed.MySQL(t))
	// In this zone the clocks went back half an hour ago.
	change := time.Now().Add(-30 * time.Minute).Unix()
	zone := s.value("SELECT COALESCE(MAX(Time_zone_id), 0) + 1 FROM mysql.time_zone")
	s.exec("INSERT INTO mysql.time_zone VALUES (%s, 'N')", zone)
	s.exec("INSERT INTO mysql.time_zone_name VALUES ('Autumn%s', %[1]s)", zone)
	s.exec("INSERT INTO mysql.time_zone_transition_type VALUES (%s, 0, 7200, 1, 'S'), (%[1]s, 1, 3600, 0, 'W')", zone)
	s.exec("INSERT INTO mysql.time_zone_transition VALUES (%s, 1000000000, 0), (%[1]s, %d, 1)", zone, change)
	s.connect(s.db.URL + "&time_zone=%27Autumn" + zone + "%27")

	s.exec("CREATE TABLE orders (id int PRIMARY KEY, status varchar(9), updated_at timestamp NULL, created_at timestamp NULL)")
	var want []string
	for i, minutes := range []int64{-300, -170, -70, -55, -50, -50, -10, -1, 0, 5, 10, 10, 15, 25, 29} {
		s.exec("INSERT INTO orders VALUES (%d, 'open', FROM_UNIXTIME(%d), NULL)", 10+i, change+60*minutes)
		if minutes < 20 {
			want = append(want, fmt.Sprint(10+i))
		}
	}
	s.equal("with no index", s.open().orphans(), want)
	s.exec("CREATE INDEX listing ON orders (status, updated_at, id)")
	s.equal("with the index", s.orphans(), want)
	s.equal("in a list", s.with(func(o *sqlsource.Options) { o.UpdatedColumns = []string{"created_at", "updated_at"} }).orphans(), want)
}
