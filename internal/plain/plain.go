// Package plain makes users' text safe to show.
package plain

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Terminal writes control characters, and bytes that are not text, as Go escapes.
func Terminal(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unicode.IsGraphic(r) && r != utf8.RuneError {
			out.WriteRune(r)
		} else {
			quoted := strconv.QuoteToASCII(text[:size])
			out.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return out.String()
}

// Markdown returns at most limit bytes of text, and an ellipsis if there was
// more, in a code span unless it is a plain word.
func Markdown(text string, limit int) string {
	text = strings.NewReplacer("`", `\x60`, "|", `\x7c`).Replace(Terminal(text))
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	marked := strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '-' })
	// One hyphen can begin a list, and the Web UI makes a dash of two.
	if marked || strings.HasPrefix(text, "-") || strings.Contains(text, "--") {
		return "`" + text + "`"
	}
	return text
}

var pathSegment = regexp.MustCompile(`[\w%~=+-]{20,}`)

// PathSecrets returns the parts of a URL's path that look like the secret of a webhook: long, and no words.
func PathSecrets(path string) []string {
	return slices.DeleteFunc(pathSegment.FindAllString(path, -1), func(part string) bool {
		return strings.Trim(part, "abcdefghijklmnopqrstuvwxyz-_") == ""
	})
}
