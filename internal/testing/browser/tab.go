//go:build !js

package browser

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/internal/testing/sample"
)

// A Tab is a page in a window of its own. Its methods end the test on an error.
type Tab struct {
	t      testing.TB
	ctx    context.Context
	cancel context.CancelFunc

	logged chan struct{} // holds a token once the console has grown

	mu      sync.Mutex // guards console
	console []string
}

// NewTab opens a blank tab, which closes when the test ends. If the test has
// failed by then, it logs the tab's console.
func (b *Browser) NewTab(t testing.TB) *Tab {
	t.Helper()
	tab := &Tab{t: t, logged: make(chan struct{}, 1)}
	tab.ctx, tab.cancel = chromedp.NewContext(b.ctx)
	t.Cleanup(func() {
		tab.Close()
		if lines := tab.Console(); t.Failed() && len(lines) > 0 {
			t.Logf("console:\n%s", strings.Join(lines[max(0, len(lines)-100):], "\n"))
		}
	})
	sample.Must(t, chromedp.Do(tab.ctx))
	messages := chromedp.Console(tab.ctx)
	go func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			tab.mu.Lock()
			tab.console = append(tab.console, m.Text)
			tab.mu.Unlock()
			select {
			case tab.logged <- struct{}{}:
			default:
			}
		}
	}()
	return tab
}

// Context returns the tab's context, for chromedp.
func (tab *Tab) Context() context.Context { return tab.ctx }

// Close closes the tab. It may be called more than once.
func (tab *Tab) Close() { tab.cancel() }

// Console returns what the page has logged so far, uncaught exceptions included.
func (tab *Tab) Console() []string {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	return slices.Clone(tab.console)
}

// AwaitConsole waits until the page has logged a line that holds text, within [Patience].
// A line can arrive later than the result of a script that ran after it.
func (tab *Tab) AwaitConsole(text string) {
	tab.t.Helper()
	giveUp := time.After(Patience)
	for !slices.ContainsFunc(tab.Console(), func(line string) bool { return strings.Contains(line, text) }) {
		select {
		case <-tab.logged:
		case <-giveUp:
			tab.t.Fatalf("the page never logged %q", text)
		}
	}
}

// Run runs an action, within [Patience].
func Run[T any](tab *Tab, action chromedp.Action[T]) T {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, Patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	sample.Must(tab.t, err)
	return value
}

// Eval returns the value of a JavaScript expression, or of the promise that it gives.
func Eval[T any](tab *Tab, expression string) T {
	tab.t.Helper()
	return Run(tab, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Go loads a page.
func (tab *Tab) Go(url string) {
	tab.t.Helper()
	Run(tab, chromedp.Navigate(url))
}

// Await waits until a JavaScript expression is truthy. It outlasts reloads. A browser
// has no event for that, so it asks again and again.
func (tab *Tab) Await(expression string) {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, Patience)
	defer cancel()
	for ; ; time.Sleep(20 * time.Millisecond) {
		ok, err := chromedp.Run(ctx, chromedp.Evaluate[bool]("(async () => !!await ("+expression+"))()", chromedp.EvalAwaitPromise))
		if ok {
			return
		}
		if ctx.Err() != nil {
			tab.t.Fatalf("never true: %s (%v)", expression, err)
		}
	}
}

// OnEveryPage runs a script before the scripts of each page that the tab loads.
func (tab *Tab) OnEveryPage(script string) {
	tab.t.Helper()
	_, err := chromedp.Call(tab.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: script})
	sample.Must(tab.t, err)
}

// Screenshot returns what the tab shows, as a PNG.
func (tab *Tab) Screenshot() []byte {
	tab.t.Helper()
	return Run(tab, chromedp.CaptureScreenshot())
}
