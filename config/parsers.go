package config

import (
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/bprecovery/bprecovery/internal/httpsyntax"
)

// parser reads a value with no space around it. Its error is the way out, and
// never repeats the text.
type parser[T any] func(text string) (T, error)

func whole(least, most int) parser[int] {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("use a whole number from %d to %d", least, most)
		}
		return n, nil
	}
}

func isNone(text string) bool {
	return strings.EqualFold(text, "none") || strings.EqualFold(text, "off")
}

func orNone[T any](parse parser[T]) parser[T] {
	return func(text string) (none T, err error) {
		if isNone(text) {
			return none, nil
		}
		return parse(text)
	}
}

func rate(text string) (float64, error) {
	r, err := strconv.ParseFloat(text, 64)
	switch {
	case isNone(text) || err == nil && r == 0:
		return 0, nil
	case err == nil && r >= minRate && r <= maxRate:
		return r, nil
	}
	return 0, fmt.Errorf("use a number of calls a second from %v to %d, or none", minRate, int(maxRate))
}

var (
	bareNumber = regexp.MustCompile(`^[\d.]+$`)
	dayCount   = regexp.MustCompile(`^(\d{1,5})d(.*)$`)
	unitSpace  = regexp.MustCompile(`\s*(\pL+)\s*`)
)

func duration(least, most time.Duration) parser[time.Duration] {
	return func(text string) (time.Duration, error) {
		text = unitSpace.ReplaceAllString(strings.ToLower(text), "$1")
		days := 0
		if bareNumber.MatchString(text) {
			text += "s"
		} else if match := dayCount.FindStringSubmatch(text); match != nil {
			days, _ = strconv.Atoi(match[1])
			text = "0s" + match[2]
		}
		d, err := time.ParseDuration(text)
		total := d + time.Duration(days)*24*time.Hour
		if err != nil || d > most || total < least || total > most {
			return 0, fmt.Errorf("use a time from %s to %dd, such as 90s or 5m (a bare number is seconds)", least, most/(24*time.Hour))
		}
		return total, nil
	}
}

func size(least, most uint64) parser[int64] {
	return func(text string) (int64, error) {
		// ParseBytes drops commas, and would read 1,5GiB as 15GiB.
		n, err := humanize.ParseBytes(text)
		if err != nil || strings.Contains(text, ",") || n < least || n > most {
			return 0, fmt.Errorf("use a size from %s to %s, such as 256MiB (a bare number is bytes)", humanize.IBytes(least), humanize.IBytes(most))
		}
		return int64(n), nil
	}
}

func boolean(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("use true or false")
}

func oneOf[T ~string](choices ...T) parser[T] {
	return func(text string) (T, error) {
		names := make([]string, len(choices))
		for i, choice := range choices {
			if names[i] = string(choice); strings.EqualFold(text, names[i]) {
				return choice, nil
			}
		}
		return "", errors.New("use one of " + strings.Join(names, ", "))
	}
}

func anyText(text string) (string, error) { return text, nil }

// plainText is a name, a state or a path. What it refuses would otherwise be
// taken silently for a part of it.
func plainText(text string) (string, error) {
	if last := len(text) - 1; last > 0 && (text[0] == '"' || text[0] == '\'') && text[last] == text[0] {
		return "", errors.New("remove the quotes, which would be a part of the value")
	}
	return identifier(text)
}

var quotedName = regexp.MustCompile(`"[^"]*"`)

// identifier may be in quotes, since the database says whether it exists.
func identifier(text string) (string, error) {
	if bare := quotedName.ReplaceAllString(text, `""`); strings.Contains(bare, " #") || strings.Contains(bare, "\t#") {
		return "", errors.New("put the comment on a line of its own")
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New(`remove the tab, line break or other control character; in a file, write a path with / or \\`)
	}
	return text, nil
}

func shortText(most int) parser[string] {
	return func(text string) (string, error) {
		if len(text) > most {
			return "", fmt.Errorf("use at most %d bytes", most)
		}
		return plainText(text)
	}
}

func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func list(text string) ([]string, error) {
	items := splitList(text)
	if len(items) == 0 {
		return nil, errors.New("use one or more values, separated by commas")
	}
	for _, item := range items {
		if _, err := identifier(item); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// states refuses a list in the syntax of SQL or JSON, which would match no row and say nothing.
func states(text string) ([]string, error) {
	items, err := list(text)
	if slices.ContainsFunc(items, func(item string) bool { return strings.ContainsAny(item[:1], `"'[(`) || strings.Contains(item, ";") }) {
		return nil, errors.New("separate the states by commas, with no quotes or brackets")
	}
	return items, err
}

func endpoints(text string) (URLs, error) {
	items, err := list(text)
	for i, item := range items {
		if _, err := httpsyntax.Endpoint(i+1, item); err != nil {
			return nil, fmt.Errorf("%w; commas go between endpoints", err)
		}
	}
	return items, err
}

func token(text string) (Secret, error) {
	return Secret(text), httpsyntax.Token(text)
}

var databaseScheme = regexp.MustCompile(`^((?i:postgres://|postgresql://|mysql://|mariadb://|sqlite:))(.+)$`)

func databaseURL(text string) (Secret, error) {
	if _, err := plainText(text); err != nil {
		return "", err
	}
	match := databaseScheme.FindStringSubmatch(text)
	if match == nil {
		return "", errors.New("use postgres://USER:PASSWORD@HOST/DATABASE, mysql://USER:PASSWORD@HOST/DATABASE or sqlite:PATH")
	}
	return Secret(strings.ToLower(match[1]) + match[2]), nil
}

func listenAddress(text string) (string, error) {
	if isNone(text) {
		return "", nil
	}
	_, number, err := net.SplitHostPort(text)
	if err == nil {
		_, err = port(number)
	}
	if err != nil {
		return "", errors.New("use HOST:PORT such as 127.0.0.1:9090, :PORT for every interface, or off")
	}
	return text, nil
}

func timeZone(text string) (*time.Location, error) {
	if strings.EqualFold(text, "UTC") {
		return time.UTC, nil
	}
	// Local would let two workers disagree on which rows are stale.
	zone, err := time.LoadLocation(text)
	if err != nil || zone == time.Local {
		return nil, errors.New("use a name of the time zone database in its own letter case, such as UTC or Europe/Berlin")
	}
	return zone, nil
}
