package config

import (
	"regexp"
	"strings"

	"github.com/magiconair/properties"
)

// readProperties returns the entries whose keys begin with prefix, without it.
// Each is parsed alone, so that it has a line number and so that other
// software's lines, which may be malformed, never reach the parser.
func (l *loader) readProperties(dir, file, prefix string) []assignment {
	var read []assignment
	lines := l.readLines(dir, file)
	for i := 0; i < len(lines) && !l.hasSeenEnough(); i++ {
		from, line := origin(file, i), trimLine(lines[i])
		if line == "" || line[0] == '#' || line[0] == '!' {
			continue
		}
		line, ours := cutPrefixFold(line, prefix)
		var entry strings.Builder
		for continues(line) && i+1 < len(lines) {
			if beginsSetting(lines[i+1], prefix) {
				if ours {
					break
				}
				l.warn("%s is read as a setting, although the line before it ends in a backslash: indent it if it continues that line", origin(file, i+1))
				break
			}
			entry.WriteString(line[:len(line)-1])
			i++
			line = trimLine(lines[i])
		}
		entry.WriteString(line)
		if !ours {
			continue
		}
		a, ok := parseProperty(entry.String())
		a.From = from
		if at, known := locate(a.Name); known && !ok {
			l.fail(problem(at.String(), from, "has a backslash that begins no escape", `write \\ for a backslash, or / in a path`))
			continue
		}
		read = append(read, a)
	}
	return read
}

func continues(line string) bool {
	return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1
}

// beginsSetting finds the setting that a Windows path's last backslash would swallow.
func beginsSetting(line, prefix string) bool {
	line, ours := cutPrefixFold(line, prefix)
	name, _, hasValue := strings.Cut(line, "=")
	_, known := locate(strings.TrimRight(name, " \t"))
	return ours && hasValue && known
}

var (
	// Java drops a backslash that begins no escape, and would read C:\data as C:data.
	wellEscaped   = regexp.MustCompile(`^(?:[^\\]|\\[\\ :=#!fnrt]|\\u[[:xdigit:]]{4})*$`)
	keySeparators = strings.NewReplacer(`\\`, `\\`, `\ `, `\ `, `\:`, `\:`, " ", `\ `, ":", `\:`)
)

// parseProperty reports false, with only the name, for an entry with a stray backslash.
func parseProperty(entry string) (assignment, bool) {
	if strings.Contains(entry, `\`) && !wellEscaped.MatchString(entry) {
		a, _ := parseProperty(strings.ReplaceAll(entry, `\`, ""))
		return assignment{Name: a.Name}, false
	}
	a := parseJava(entry)
	if _, known := locate(a.Name); !known {
		// To Java, a space or colon in a type's name ends the key.
		if name, text, ok := strings.Cut(entry, "="); ok {
			whole := parseJava(keySeparators.Replace(trimLine(name)) + "=" + text)
			if _, known := locate(whole.Name); known {
				return whole, true
			}
		}
	}
	return a, true
}

// parseJava returns the zero assignment for an entry with no key.
func parseJava(entry string) assignment {
	if strings.IndexAny(strings.TrimLeft(entry, " \t\f"), ":=") == 0 {
		return assignment{} // the library's lexer would be left running after this error
	}
	parsed, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes([]byte(entry))
	if err != nil || parsed.Len() == 0 {
		return assignment{}
	}
	name := parsed.Keys()[0]
	return assignment{Name: trimLine(name), Text: strings.TrimSpace(parsed.GetString(name, ""))}
}
