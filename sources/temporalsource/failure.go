package temporalsource

import (
	"cmp"
	"strings"
	"unicode"

	failurepb "go.temporal.io/api/failure/v1"
)

// maxFailureBytes is how much of each message is read. A history may hold thousands.
const maxFailureBytes = 4096

// failure is what can be read of a chain of failures without decoding a payload.
type failure struct {
	// text holds every message and error type, outermost first.
	text string
	// root is the innermost message, and kind the innermost error type.
	root, kind string
	// encrypted says that a failure converter has hidden a message.
	encrypted bool
	// link is the event that began the step which the chain names, or 0.
	link int64
}

func readFailure(chain *failurepb.Failure) failure {
	var f failure
	var parts []string
	for ; chain != nil; chain = chain.GetCause() {
		// Only the outermost link counts: those inside a child's failure are to the child's own history.
		f.link = cmp.Or(f.link,
			chain.GetActivityFailureInfo().GetScheduledEventId(),
			chain.GetChildWorkflowExecutionFailureInfo().GetInitiatedEventId(),
			chain.GetNexusOperationExecutionFailureInfo().GetScheduledEventId())
		if chain.GetEncodedAttributes() != nil {
			f.encrypted, f.root = true, ""
		} else if message := chain.GetMessage(); message != "" {
			f.root = strings.Clone(message[:min(len(message), maxFailureBytes)])
			parts = append(parts, f.root)
		}
		kind := chain.GetApplicationFailureInfo().GetType()
		if timeout := chain.GetTimeoutFailureInfo(); timeout != nil {
			kind = timeout.GetTimeoutType().String() + " time-out"
		}
		if kind != "" {
			f.kind = kind
			parts = append(parts, kind)
		}
	}
	f.text = strings.Join(parts, "\n")
	return f
}

// said makes a failure of words of our own.
func said(text string) failure { return failure{text: text, root: text} }

// quotes reports whether f repeats the other's message, as an error wrapped with %v does.
func (f failure) quotes(other failure) bool {
	return other.root != "" && strings.Contains(f.text, other.root)
}

func (f failure) String() string {
	switch {
	case f.root != "":
		return oneLine(f.root, 300)
	case f.encrypted:
		return oneLine(cmp.Or(f.kind, "error"), 80) + " (the message is encrypted)"
	}
	return oneLine(cmp.Or(f.kind, "no message"), 80)
}

// group returns the message without the words that tell one workflow's from another's: ids, addresses, times.
func (f failure) group() string {
	words := strings.Fields(f.String())
	for i, word := range words {
		if bare := strings.TrimFunc(word, unicode.IsPunct); strings.ContainsFunc(word, unicode.IsDigit) && !isStatusCode(words[:i], bare) {
			words[i] = "#"
		}
	}
	return oneLine(strings.Join(words, " "), 80)
}

// isStatusCode recognises the number in "HTTP 503" and "status 429", which is the cause and not an id.
func isStatusCode(before []string, word string) bool {
	if len(word) != 3 || len(before) == 0 {
		return false
	}
	switch strings.ToLower(strings.TrimFunc(before[len(before)-1], unicode.IsPunct)) {
	case "http", "status", "code":
		return true
	}
	return false
}

// oneLine makes a workflow's text fit for a line of a report.
func oneLine(text string, maxRunes int) string {
	runes := []rune(strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " "))
	if len(runes) > maxRunes {
		return string(runes[:maxRunes]) + "..."
	}
	return string(runes)
}
