package targets

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/bprecovery/bprecovery/process"
)

const (
	codeNoConnection = "no connection"

	// A body is read only for its first bytes and to keep the connection, which
	// is worth no more than this.
	bodyWait     = 250 * time.Millisecond
	maxBodyBytes = 64 << 10
	keptBytes    = 512
)

// judge goes by the status alone. It calls abandon to end a body that is slow.
func (e endpoint) judge(response *http.Response, abandon func()) *process.Fault {
	defer func() { _ = response.Body.Close() }()
	defer time.AfterFunc(bodyWait, abandon).Stop()
	content, status := io.LimitReader(response.Body, maxBodyBytes), response.StatusCode
	if status == http.StatusSwitchingProtocols {
		content = http.NoBody // its body is the bare connection, which abandon does not end
	}
	if status/100 == 2 {
		_, _ = io.Copy(io.Discard, content)
		return nil
	}

	fault := &process.Fault{Code: "HTTP " + strconv.Itoa(status)}
	cause := fmt.Sprintf("%s answered %d", e.name, status)
	switch {
	case status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable:
		fault.Kind, fault.RetryAfter = process.FaultTurnedAway, retryAfter(response.Header, time.Now())
	case status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusTooEarly:
		fault.Kind = process.FaultModeled
	case status/100 == 3:
		cause += ", and a redirect is never followed (put the final URL in endpoints)"
	}
	text, err := io.ReadAll(content)
	if excerpt := e.excerpt(string(text), err != nil || len(text) == maxBodyBytes); excerpt != "" {
		cause += ": " + excerpt
	}
	fault.Err = errors.New(cause)
	return fault
}

// broken describes a request that got no answer.
func (e endpoint) broken(ctx context.Context, err error, sent bool) *process.Fault {
	// The error may quote what the server sent, so it is scrubbed, not wrapped.
	cause := fmt.Errorf("%s: %s", e.name, e.excerpt(err.Error(), false))
	switch {
	case !sent && ctx.Err() != nil:
		return &process.Fault{Kind: process.FaultUnreachable, Code: codeNoConnection, Err: fmt.Errorf("%s: not connected in time", e.name)}
	case !sent:
		return &process.Fault{Kind: process.FaultUnreachable, Code: codeNoConnection, Err: cause}
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return &process.Fault{Code: "timeout", Err: fmt.Errorf("%s did not answer: %w", e.name, ctx.Err())}
	case ctx.Err() != nil:
		return &process.Fault{Code: "cancelled", Err: fmt.Errorf("%s did not answer: %w", e.name, ctx.Err())}
	}
	return &process.Fault{Code: "no answer", Err: cause}
}

// excerpt makes the start of a service's text safe to keep and to print.
func (e endpoint) excerpt(text string, cutShort bool) string {
	text = e.secrets.scrub(text, cutShort)
	if len(text) > keptBytes {
		text = text[:keptBytes] + "..."
	}
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool {
		return r == ' ' || !unicode.IsPrint(r)
	}), " ")
}

func retryAfter(header http.Header, now time.Time) time.Duration {
	text := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, process.MaxRetryAfter)
	}
	until, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	// The service's clock may differ from ours.
	if date, err := http.ParseTime(header.Get("Date")); err == nil {
		now = date
	}
	return min(max(until.Sub(now), 0), process.MaxRetryAfter)
}
