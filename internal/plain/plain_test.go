package plain_test

import (
	"testing"

	"github.com/bprecovery/bprecovery/internal/plain"
)

func TestTextStaysText(t *testing.T) {
	for _, c := range []struct{ text, terminal, markdown string }{
		{"order-17", "order-17", "order-17"},
		{"größe", "größe", "größe"},
		{"\x1b[2Jgone", `\x1b[2Jgone`, "`\\x1b[2Jgone`"},
		{"a\nb\u202e\xff", `a\nb\u202e\xff`, "`a\\nb\\u202e\\xff`"},
		{"[x](y) `z`", "[x](y) `z`", "`[x](y) \\x60z\\x60`"},
		{"a--b", "a--b", "`a--b`"},
		{"---", "---", "`---`"},
		{"ééééééééééééé", "ééééééééééééé", "`éééééééééé…`"},
	} {
		if got := plain.Terminal(c.text); got != c.terminal {
			t.Errorf("Terminal(%q) = %q, want %q", c.text, got, c.terminal)
		}
		if got := plain.Markdown(c.text, 21); got != c.markdown {
			t.Errorf("Markdown(%q) = %q, want %q", c.text, got, c.markdown)
		}
	}
}
