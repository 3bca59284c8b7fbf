package sqlsource

import (
	"errors"
	"iter"
	"regexp"
	"strings"
)

const (
	plainString   = `'[^']*'?|"[^"]*"?`
	escapedString = `'(?:[^'\\]|\\.)*'?`
	otherTokens   = "|`[^`]*`?" + `|/\*.*?(?:\*/|$)|::|:?[\pL_][\pL\d_$]*|\$(?:[\pL_]\w*)?\$|\$\d+|.)`
)

// These match the first token of SQL, as far as finding :id takes.
var (
	standardToken  = regexp.MustCompile(`(?s)^(?:[eE]` + escapedString + `|` + plainString + `|--[^\n]*` + otherTokens)
	backslashToken = regexp.MustCompile(`(?s)^(?:` + escapedString + `|"(?:[^"\\]|\\.)*"?|(?:#|--[ \t\r])[^\n]*|--\n` + otherTokens)
)

// tokens yields users' SQL in pieces, and whether each is white space or a comment.
func tokens(written string, d *dialect) iter.Seq2[string, bool] {
	pattern := standardToken
	if d.backslashes {
		pattern = backslashToken
	}
	return func(yield func(token string, blank bool) bool) {
		for rest := written; rest != ""; {
			token := pattern.FindString(rest)
			switch {
			case d.numbered && len(token) > 1 && token[0] == '$' && strings.HasSuffix(token, "$"): // PostgreSQL's $tag$...$tag$
				body, _, _ := strings.Cut(rest[len(token):], token)
				token = rest[:min(len(rest), 2*len(token)+len(body))]
			case d.numbered && strings.HasPrefix(token, "/*"):
				token = nestedComment(rest)
			}
			rest = rest[len(token):]
			comment := strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*") || d.backslashes && token[0] == '#'
			if !yield(token, comment || strings.TrimSpace(token) == "") {
				return
			}
		}
	}
}

func nestedComment(text string) string {
	for i, depth := 0, 0; i+1 < len(text); i++ {
		switch text[i : i+2] {
		case "/*":
			depth, i = depth+1, i+1
		case "*/":
			if depth, i = depth-1, i+1; depth == 0 {
				return text[:i+1]
			}
		}
	}
	return text
}

// isParameter reports a token that would take one of our own values.
func isParameter(token string, d *dialect) bool {
	numbered := len(token) > 1 && token[0] == '$' && !strings.HasSuffix(token, "$")
	return numbered && !d.backslashes || token == "?" && !d.numbered
}

func firstWord(written string, d *dialect) string {
	for token, blank := range tokens(written, d) {
		if !blank {
			return strings.ToLower(token)
		}
	}
	return ""
}

// bindID puts a parameter in the place of each :id that is not in a string or a comment.
func bindID(written string, d *dialect, q *query) (string, error) {
	var text strings.Builder
	ended := false
	for token, blank := range tokens(written, d) {
		switch {
		case token == ";":
			ended = true
		case ended && !blank:
			return "", errors.New("holds several statements: put them in a function or procedure, and call that")
		case ended:
		case isParameter(token, d):
			return "", errors.New("has the parameter " + token + ", which gets no value: write :id for the process's id")
		case strings.EqualFold(token, ":id"):
			text.WriteString(q.bind(nil))
		default:
			text.WriteString(token)
		}
	}
	if len(q.args) == 0 {
		return "", errors.New("does not use :id, so it would do the same for every process: add a condition such as WHERE id = :id")
	}
	return text.String(), nil
}

// checkCondition refuses what would change the meaning of the query around it.
func checkCondition(written string, d *dialect) error {
	depth := 0
	for token := range tokens(written, d) {
		switch {
		case token == ";":
			return errors.New("holds a semicolon: write one condition, as it would follow WHERE")
		case isParameter(token, d):
			return errors.New("has the parameter " + token + ", which gets no value: write the value in its place")
		case token == "(":
			depth++
		case token == ")":
			if depth--; depth < 0 {
				return errors.New("closes a parenthesis that it has not opened: write one whole condition")
			}
		}
	}
	return nil
}
