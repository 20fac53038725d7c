//go:build !js

package webtest

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/tracing"
	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
)

// A traceEvent has its times in microseconds.
type traceEvent struct {
	Name          string
	Pid, Tid      int
	TS, Dur, TDur float64
}

// longest describes the worst of a page's main-thread tasks, in milliseconds. Unlike
// wall, cpu leaves out waits for the GPU and for other programs on the machine. allCPU is that of
// all the tasks together.
type longest struct{ wall, cpu, allCPU float64 }

// traceTasks records the browser's own account of its tasks while work runs, and
// judges them from the page's call of loadingBegins on.
func traceTasks(b *testing.B, tab *browser.Tab, work func()) (l longest) {
	ctx, cancel := context.WithTimeout(tab.Context(), 2*browser.Patience)
	defer cancel()
	var events []traceEvent
	done := make(chan struct{})
	sample.Must(b, chromedp.Listen(ctx, func(event any) {
		switch event := event.(type) {
		case *tracing.EventDataCollected:
			for _, raw := range event.Value {
				var e traceEvent
				if json.Unmarshal(raw, &e) == nil {
					events = append(events, e)
				}
			}
		case *tracing.EventTracingComplete:
			close(done)
		}
	}))
	_, err := chromedp.Call(ctx, tracing.Start, tracing.StartParams{TraceConfig: &tracing.TraceConfig{
		IncludedCategories: []string{"disabled-by-default-devtools.timeline", "blink.user_timing"},
	}})
	sample.Must(b, err)
	work()
	_, err = chromedp.Call(ctx, tracing.End, cdp.Empty{})
	sample.Must(b, err)
	select {
	case <-done:
	case <-ctx.Done():
		b.Fatal("the trace never ended")
	}
	mark := slices.IndexFunc(events, func(e traceEvent) bool { return e.Name == "loadingBegins" })
	if mark < 0 {
		b.Fatal("the trace has no mark")
	}
	for _, e := range events {
		if m := events[mark]; e.Name == "RunTask" && e.Pid == m.Pid && e.Tid == m.Tid && e.TS+e.Dur >= m.TS {
			l = longest{max(l.wall, e.Dur/1000), max(l.cpu, e.TDur/1000), l.allCPU + e.TDur/1000}
		}
	}
	if l.wall == 0 {
		b.Fatal("the trace has no tasks")
	}
	return l
}
