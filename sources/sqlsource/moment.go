package sqlsource

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	errNoZone = wrong("timeZone", "is not set, and sql.updatedColumn holds times with no zone: set the zone in which the application writes them, "+
		"such as UTC or Europe/Berlin (a wrong one would make live rows look stale)")
	errNoTime = errors.New("it has no time of last update")
)

// Numbers are Unix seconds below firstMilliseconds, and milliseconds below firstUnreadable.
const firstMilliseconds, firstUnreadable = 100_000_000_000, 100_000_000_000_000

// moment is a stored time. The true one lies before at plus precision.
type moment struct {
	at        time.Time
	precision time.Duration
}

// before reports whether the moment is before t beyond doubt.
func (m moment) before(t time.Time) bool { return !m.at.Add(m.precision).After(t) }

var (
	numberText = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][+-]?\d+)?$`)
	// timeText matches ISO 8601 and its kin, up to what Go's Time.String and Java's ZonedDateTime write.
	timeText = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d)(:\d\d(?:[.,]\d+)?)? ?(?:([Zz]|UTC|GMT)|([+-]\d\d):?(\d\d)?(?::\d\d)?(?: [\w+-]+)?(?: m=\S+)?)?(\[[\w/+-]+])?$`)
)

// parseMoment reads a time as a database gives it in text. A zero, which is
// what frameworks store for a time that was never set, is errNoTime.
func parseMoment(text string, zone *time.Location) (moment, error) {
	text = strings.TrimSpace(text)
	if text == "" || strings.HasPrefix(text, "0000-") || strings.HasPrefix(text, "0001-") || text == "-infinity" {
		return moment{}, errNoTime
	}
	if text == "infinity" {
		return momentAt(time.UnixMilli(firstUnreadable)), nil
	}
	match := timeText.FindStringSubmatch(text)
	if match == nil && numberText.MatchString(text) {
		return parseNumber(text)
	}
	unreadable := func() (moment, error) { return moment{}, fmt.Errorf("%.60q is not a date with a time of day", text) }
	if match == nil || match[7] != "" && match[4]+match[5] == "" {
		return unreadable()
	}
	date, clock, seconds, utc, offsetHours, offsetMinutes := match[1], match[2], match[3], match[4], match[5], match[6]
	offset := "Z"
	if offsetHours != "" {
		offset = offsetHours + ":" + (offsetMinutes + "00")[:2]
	}
	if seconds == "" {
		clock += ":00"
	}
	at, err := time.Parse(time.RFC3339, date+"T"+clock+seconds+offset)
	if err != nil {
		return unreadable()
	}
	if utc == "" && offsetHours == "" {
		if zone == nil {
			return moment{}, errNoZone
		}
		at = latestReading(at, zone)
	}
	if seconds == "" {
		return moment{at, time.Minute}, nil
	}
	return momentAt(at), nil
}

func parseNumber(text string) (moment, error) {
	n, _ := strconv.ParseFloat(text, 64) // out of range is an infinity, which is refused below
	switch {
	case n <= 0:
		return moment{}, errNoTime
	case n >= firstUnreadable:
		return moment{}, fmt.Errorf("%.60s is too large for Unix seconds or milliseconds", text)
	case n >= firstMilliseconds:
		return momentAt(time.UnixMilli(int64(n))), nil
	case n > 2_440_587.5 && n < 2_600_000: // SQLite's julianday, which as seconds would be a stale January 1970
		return moment{time.UnixMilli(int64(math.Round((n - 2_440_587.5) * 86_400_000))), time.Second}, nil
	}
	return momentAt(time.UnixMicro(int64(math.Round(n * 1e6)))), nil
}

// momentAt takes the precision from the value, since a fine column may be filled from a coarse clock.
func momentAt(at time.Time) moment {
	precision := time.Second
	for time.Duration(at.Nanosecond())%precision != 0 {
		precision /= 10
	}
	return moment{at, precision}
}

// latestReading places a wall-clock time, given as UTC, in a zone. Around a
// clock change it may mean two moments, and the later makes no live row look stale.
func latestReading(wall time.Time, zone *time.Location) time.Time {
	var latest, latestExact time.Time
	for _, near := range []time.Duration{-24 * time.Hour, 24 * time.Hour} {
		_, offset := wall.Add(near).In(zone).Zone()
		at := wall.Add(-time.Duration(offset) * time.Second)
		if at.After(latest) {
			latest = at
		}
		if _, actual := at.In(zone).Zone(); actual == offset && at.After(latestExact) {
			latestExact = at
		}
	}
	if latestExact.IsZero() {
		return latest
	}
	return latestExact
}

// latestWall returns a wall-clock time in a zone that no moment up to t is after.
func latestWall(t time.Time, zone *time.Location) string {
	_, offset := t.In(zone).Zone()
	_, earlier := t.Add(-3 * time.Hour).In(zone).Zone()
	return t.UTC().Add(time.Duration(max(offset, earlier)) * time.Second).Format(time.DateTime)
}
