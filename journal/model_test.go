package journal

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// modelProcess is what a test expects of an open process, kept without any of the log's code.
type modelProcess struct {
	first, id                            ID
	typ, key, document, step, attachment string
}

func stateOf(v View) []modelProcess {
	var state []modelProcess
	for p := range v.After("") {
		state = append(state, modelProcess{p.FirstID, p.ID, p.Type, p.SequenceKey, string(p.Document()), p.Step, string(p.Attachment())})
	}
	return state
}

func stateOfLog(t testing.TB, l *Log) (state []modelProcess) {
	t.Helper()
	must(t, l.Read(func(v View) { state = stateOf(v) }))
	return state
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// randomChange makes one change in tx, and returns the state that should follow.
func randomChange(tx *Tx, state []modelProcess, random *rand.Rand) (_ []modelProcess, err error) {
	state = slices.Clone(state)
	text := fmt.Sprint("t", random.Uint32())
	choice := random.IntN(10)
	if len(state) == 0 || choice < 3 {
		p := modelProcess{typ: text, key: text[:random.IntN(3)], document: strings.Repeat(text, random.IntN(30))}
		p.id, err = tx.Begin(Start{Type: p.typ, SequenceKey: p.key, Document: []byte(p.document)})
		p.first = p.id
		return append(state, p), err
	}
	i := random.IntN(len(state))
	switch p := &state[i]; choice {
	case 3, 4:
		err = tx.End(p.id)
		state = slices.Delete(state, i, i+1)
	case 5:
		p.attachment, err = text, tx.Attach(p.id, []byte(text))
	case 6:
		p.typ, p.step = text, ""
		p.id, err = tx.Restart(p.id, text)
	default:
		p.step, err = text, tx.Step(p.id, text)
	}
	return state, err
}
