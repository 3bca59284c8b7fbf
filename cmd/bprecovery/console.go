package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/term"

	"github.com/bprecovery/bprecovery/workflows"
)

// console is standard error. On a terminal it keeps a progress bar below the log lines.
type console struct {
	file     *os.File
	terminal bool

	mu  sync.Mutex
	bar string
}

func newConsole(file *os.File) *console {
	return &console{file: file, terminal: isTerminal(file) && os.Getenv("TERM") != "dumb"}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// Write takes whole lines.
func (c *console) Write(lines []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := fmt.Fprint(c.file, c.erasure(), string(lines), c.bar)
	return len(lines), err
}

// erasure uses no escape sequence, which an older Windows console would print.
func (c *console) erasure() string {
	if c.bar == "" {
		return ""
	}
	return "\r" + strings.Repeat(" ", len(c.bar)) + "\r"
}

// setBar shows a line of ASCII in place of the last. The empty one removes it.
func (c *console) setBar(bar string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if width, _, err := term.GetSize(int(c.file.Fd())); err == nil && width > 0 && len(bar) >= width {
		bar = bar[:width-1] // a line that wraps cannot be erased
	}
	fmt.Fprint(c.file, c.erasure(), bar)
	c.bar = bar
}

const (
	barWidth = 24
	// progressInterval is the time between lines where there is no bar.
	progressInterval = 3 * time.Second
)

// progress returns a function that shows how far a pass is, and one that ends the showing.
func (a *app) progress() (show func(workflows.Progress), end func()) {
	if a.stderr.terminal {
		return func(p workflows.Progress) {
			done := barWidth * p.Listed / max(1, p.Listed+p.InPool)
			a.stderr.setBar("[" + strings.Repeat("#", done) + strings.Repeat(".", barWidth-done) + "] " + describeProgress(p))
		}, func() { a.stderr.setBar("") }
	}
	last := time.Now()
	return func(p workflows.Progress) {
		if time.Since(last) >= progressInterval {
			last = time.Now()
			a.log.Info("recovering", zap.String("progress", describeProgress(p)))
		}
	}, func() {}
}

func describeProgress(p workflows.Progress) string {
	text := fmt.Sprintf("%d of %d", p.Listed, p.Listed+p.InPool)
	if p.Listing {
		text += " so far"
	}
	if p.Paused {
		text += ", paused until `bprecovery resume`"
	}
	if p.Retrying > 0 {
		text += fmt.Sprintf(", %d retrying", p.Retrying)
	}
	if p.Listed > 0 {
		text += ": " + p.Summary()
	}
	return text
}
