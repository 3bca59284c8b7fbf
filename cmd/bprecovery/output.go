package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/bprecovery/bprecovery/internal/plain"
)

// output writes results. No text that passes through it can drive a terminal.
// A failed write is reported by Flush.
type output struct{ *bufio.Writer }

func newOutput(w io.Writer) *output { return &output{bufio.NewWriterSize(w, 64<<10)} }

func (o *output) line(format string, args ...any) {
	fmt.Fprintln(o, plain.Terminal(fmt.Sprintf(format, args...)))
}

func (o *output) blank() { fmt.Fprintln(o) }

// json writes value and a newline.
func (o *output) json(value any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := o.WriteString(escapeJSON(text.String()))
	return err
}

// escapeJSON escapes the control characters that JSON allows as they are.
func escapeJSON(text string) string {
	var escaped strings.Builder
	escaped.Grow(len(text))
	for _, r := range text {
		if r == '\n' || unicode.IsGraphic(r) {
			escaped.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		}
	}
	return escaped.String()
}

// alignedRows is how many rows share their column widths, and so are held in memory.
const alignedRows = 1000

// table aligns rows of any number. Call end after the last.
type table struct {
	writer *tabwriter.Writer
	rows   int
}

func (o *output) table() *table { return &table{writer: tabwriter.NewWriter(o, 0, 0, 2, ' ', 0)} }

func (t *table) row(cells ...string) {
	escaped := make([]string, len(cells))
	for i, cell := range cells {
		escaped[i] = plain.Terminal(cell)
	}
	fmt.Fprintln(t.writer, strings.Join(escaped, "\t"))
	if t.rows++; t.rows%alignedRows == 0 {
		t.end()
	}
}

func (t *table) end() { _ = t.writer.Flush() } // the output keeps the error

// count gives "1 process" or "2 processes".
func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

func moment(t time.Time) string { return t.Local().Truncate(time.Second).Format(time.RFC3339) }
