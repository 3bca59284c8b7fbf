package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/knadh/koanf/parsers/dotenv"
)

var (
	dotenvLine    = regexp.MustCompile(`^(?:(?i:export|set)\s+)?([\pL\pN_.-]+)(?:\s*[=:](.*))?`)
	dotenvComment = regexp.MustCompile(`\s#.*`)
	// The parser takes $WORD for a variable, which would cut a password short,
	// and drops the backslashes of "C:\data". So it never sees either.
	unquotedSpecial = regexp.MustCompile(`\$\{\w+\}|\\?\$|\x00`)
	quotedSpecial   = regexp.MustCompile(`\$\{\w+\}|\\[$"\\]|\\[^nr]|\$|\x00`)
)

// readDotenv returns our variables and Temporal's. The others serve only ${NAME}, and never fail.
func (l *loader) readDotenv(dir string, environ []assignment) []assignment {
	var read []assignment
	inEnvironment, defined := map[string]bool{}, map[string]string{}
	for _, a := range environ {
		inEnvironment[a.Name], defined[a.Name] = true, a.Text
	}
	budget := maxFileBytes // for all that ${NAME} adds, since each line can double the one before
	lookup := func(name string) (string, error) {
		value, ok := defined[name]
		if !ok {
			return "", errors.New("define the variable in its ${...} on an earlier line or in the environment, or put the value in single quotes to keep it as it is")
		}
		if budget -= len(value); budget < 0 {
			return "", fmt.Errorf("keep what ${...} adds to the file under %d MiB", maxFileBytes>>20)
		}
		return value, nil
	}

	lines := l.readLines(dir, dotenvFile)
	for i := 0; i < len(lines); i++ {
		match := dotenvLine.FindStringSubmatch(trimLine(lines[i]))
		if match == nil {
			continue
		}
		name, from := match[1], origin(dotenvFile, i)
		_, ours := cutPrefixFold(name, variablePrefix)
		_, forTests := cutPrefixFold(name, variablePrefix+"TEST_")
		wanted := ours && !forTests || strings.HasPrefix(name, temporalPrefix)
		if strings.HasSuffix(match[0], name) && match[2] == "" {
			if wanted {
				l.warn("%s (%s) has no = after it, and is ignored", name, from)
			}
			continue
		}
		raw, more, err := delimit(match[2], lines[i+1:])
		i += more
		text := ""
		if err == nil {
			text, err = parseDotenvValue(raw, lookup)
		}
		switch {
		case err != nil && wanted:
			l.fail(problem(name, from, "cannot be read", err.Error()))
		case wanted:
			read = append(read, assignment{name, text, from})
		}
		if err == nil && !inEnvironment[name] {
			defined[name] = text
		}
	}
	return read
}

// delimit returns a value with its quotes and without its comment, and how many of the following lines it takes.
func delimit(first string, following []string) (raw string, more int, err error) {
	line := trimLine(first)
	if line == "" || line[0] != '"' && line[0] != '\'' {
		return trimLine(dotenvComment.ReplaceAllString(first, "")), 0, nil
	}
	quote, start := line[0], 1
	var value strings.Builder
	for {
		if end := closingQuote(line, start, quote); end >= 0 {
			if after := trimLine(line[end+1:]); after != "" && after[0] != '#' {
				break
			}
			return value.String() + line[:end+1], more, nil
		}
		if more == len(following) {
			break
		}
		value.WriteString(line + "\n")
		line, start = following[more], 0
		more++
	}
	return "", 0, errors.New(`end the value with the quote that begins it, and write \" for a quote inside double quotes`)
}

func closingQuote(line string, start int, quote byte) int {
	for i := start; i < len(line); i++ {
		if line[i] == quote {
			return i
		}
		if line[i] == '\\' && quote == '"' {
			i++
		}
	}
	return -1
}

func parseDotenvValue(raw string, lookup func(name string) (string, error)) (string, error) {
	if strings.HasPrefix(raw, "'") {
		return raw[1 : len(raw)-1], nil
	}
	special := unquotedSpecial
	if strings.HasPrefix(raw, `"`) {
		special = quotedSpecial
	}
	held := special.FindAllString(raw, -1)
	parsed, err := dotenv.Parser().Unmarshal([]byte("V=" + special.ReplaceAllString(raw, "\x00")))
	if err != nil { // its text would quote the value
		return "", errors.New("put the value in single quotes")
	}
	text, _ := parsed["V"].(string)
	var value strings.Builder
	for i, part := range strings.Split(text, "\x00") {
		if i > 0 {
			piece := held[i-1]
			if name, isVariable := strings.CutPrefix(piece, "${"); isVariable {
				if piece, err = lookup(strings.TrimSuffix(name, "}")); err != nil {
					return "", err
				}
			} else if piece == `\$` || piece == `\"` || piece == `\\` {
				piece = piece[1:]
			}
			value.WriteString(piece)
		}
		value.WriteString(part)
	}
	return value.String(), nil
}
