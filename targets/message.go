// Package targets holds the targets that work with any source: an HTTP service
// and a Temporal workflow.
package targets

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/bprecovery/bprecovery/process"
)

// Message is the argument of a target workflow and, with the document added,
// the body of an HTTP call.
type Message struct {
	ID     string         `json:"id"`
	Type   string         `json:"type"`
	Action process.Action `json:"action"`
	// Step is the last completed step. A restart has none.
	Step    string `json:"step,omitempty"`
	Attempt int    `json:"attempt"`
}

func newMessage(call process.Call) (Message, error) {
	m := Message{ID: call.ID, Type: call.Type, Action: call.Action, Attempt: call.Attempt}
	if call.Action != process.ActionRestart {
		m.Step = call.Step
	}
	// JSON would replace the bytes, and so might name another process.
	if !utf8.ValidString(m.ID) || !utf8.ValidString(m.Type) || !utf8.ValidString(m.Step) {
		return m, &process.Fault{Code: "not UTF-8", Err: errors.New("the id, type or step is not UTF-8, so JSON cannot carry it")}
	}
	return m, nil
}

// body is a request's JSON in parts, so that a large document is not copied.
type body [][]byte

// joinBelow is the size under which a copy is cheaper than more writes to the socket.
const joinBelow = 16 << 10

func newBody(call process.Call) (body, error) {
	message, err := newMessage(call)
	if err != nil {
		return nil, err
	}
	fields := struct {
		Message
		Text  *string `json:"document,omitempty"`
		Bytes []byte  `json:"documentBase64,omitempty"`
	}{Message: message}
	isJSON := false
	switch {
	case call.Document == nil:
	case !utf8.Valid(call.Document):
		fields.Bytes = call.Document
	case json.Valid(call.Document):
		isJSON = true
	default:
		fields.Text = new(string(call.Document))
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(fields); err != nil {
		return nil, err
	}
	object := bytes.TrimSpace(encoded.Bytes())
	if !isJSON {
		return body{object}, nil
	}
	// The document goes in byte for byte, which keeps its numbers exact.
	parts := body{append(object[:len(object)-1], `,"document":`...), call.Document, []byte("}")}
	if len(call.Document) < joinBelow {
		return body{bytes.Join(parts, nil)}, nil
	}
	return parts, nil
}

func (b body) open() (content io.ReadCloser, length int64) {
	readers := make([]io.Reader, len(b))
	for i, part := range b {
		readers[i] = bytes.NewReader(part)
		length += int64(len(part))
	}
	if len(readers) == 1 {
		return io.NopCloser(readers[0]), length // net/http sends a bytes.Reader together with the header
	}
	return io.NopCloser(io.MultiReader(readers...)), length
}
