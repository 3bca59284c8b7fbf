package tests

import (
	"context"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/bprecovery/bprecovery/internal/testbed"
)

// browser is one tab of a headless Chromium.
type browser struct {
	t   testing.TB
	tab context.Context
}

func newBrowser(t testing.TB) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testbed.Require(t, "chromium")), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		// Chromium asks its maker's servers for things at every start.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true),
		// It does not start as root with its sandbox.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)
	allocator, endBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	tab, endTab := chromedp.NewContext(allocator)
	t.Cleanup(func() { endTab(); endBrowser() })
	must(t, chromedp.Do(tab, chromedp.EmulateViewport(1500, 1000)))
	return &browser{t: t, tab: tab}
}

func inBrowser[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	must(b.t, err)
	return value
}

// documents is JavaScript for the page and its frames, in which the UI renders Markdown.
const documents = `[document, ...[...document.querySelectorAll("iframe")].map(frame => frame.contentDocument)].filter(d => d?.body)`

func (b *browser) open(url string) {
	b.t.Helper()
	inBrowser(b, chromedp.Navigate(url))
}

// click follows the first link that a CSS selector matches.
func (b *browser) click(selector string) {
	b.t.Helper()
	eventually(b.t, "the page has "+selector, func() bool { return b.count(selector) > 0 })
	inBrowser(b, chromedp.Evaluate[bool]("document.querySelector(`"+selector+"`).click(), true"))
}

// await waits until the page's text, with its spaces tidied, holds all the parts.
func (b *browser) await(parts ...string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		text := strings.Join(strings.Fields(inBrowser(b, chromedp.Evaluate[string](documents+`.map(d => d.body.innerText).join(" ")`))), " ")
		missing := slices.IndexFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
		if missing < 0 {
			return
		}
		if time.Now().After(deadline) {
			b.t.Fatalf("the page does not show %q:\n%s", parts[missing], text)
		}
	}
}

// count returns how many elements match a CSS selector.
func (b *browser) count(selector string) int {
	b.t.Helper()
	return inBrowser(b, chromedp.Evaluate[int](documents+".flatMap(d => [...d.querySelectorAll(`"+selector+"`)]).length"))
}
