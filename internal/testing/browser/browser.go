//go:build !js

// Package browser drives a headless Chromium, and loads pages in Firefox, for tests
// and benchmarks. Neither can reach anything but loopback.
package browser

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

// Patience bounds each step. It is generous, for machines that are busy.
const Patience = 2 * time.Minute

// Options configures a browser. The zero value is a new profile in English.
type Options struct {
	// Profile is the folder of the browser's storage. Starting a second browser on
	// it, after the first is closed, is a restart. Empty means a temporary one.
	Profile string

	// Language is what navigator.language says. Empty means en-US.
	Language string

	// WebGL turns on a software renderer.
	WebGL bool

	// AnyCertificate accepts self-signed certificates.
	AnyCertificate bool
}

// A Browser is a running Chromium.
type Browser struct {
	ctx   context.Context
	close func()
}

// Require skips a test under -short, and without Chromium as [testenv.Program] does. Call it
// before building anything for the browser.
func Require(t testing.TB) {
	t.Helper()
	testenv.Program(t, "chromium")
}

// Start starts a browser, which closes when the test ends. It skips the test as [Require] does.
func Start(t testing.TB, o Options) *Browser {
	t.Helper()
	program := testenv.Program(t, "chromium")
	if o.Profile == "" {
		o.Profile = NewProfile(t)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.UserDataDir(o.Profile), chromedp.StartTimeout(Patience),
		chromedp.WindowSize(1280, 900),
		chromedp.Flag("accept-lang", cmp.Or(o.Language, "en-US")),
		chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"),
		chromedp.Flag("mute-audio", true),
		chromedp.Flag("no-sandbox", runtime.GOOS == "linux" && os.Geteuid() == 0), // root cannot have one
		chromedp.Flag("ignore-certificate-errors", o.AnyCertificate),
	)
	if o.WebGL {
		options = append(options, chromedp.Flag("use-angle", "swiftshader"), chromedp.Flag("enable-unsafe-swiftshader", true))
	} else {
		options = append(options, chromedp.DisableGPU)
	}
	allocator, kill := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(allocator, chromedp.WithErrorf(func(string, ...any) {}))
	b := &Browser{ctx: ctx, close: sync.OnceFunc(func() {
		graceful, stop := context.WithTimeout(ctx, 20*time.Second)
		defer stop()
		_ = chromedp.Cancel(graceful) // if it will not go, it is killed
		cancel()
		kill()
	})}
	t.Cleanup(b.close)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(fmt.Errorf("start Chromium: %w", err))
	}
	return b
}

// NewProfile returns an empty folder for [Options.Profile]. Unlike t.TempDir, it
// does not fail the test if one of the browser's processes is still writing there.
func NewProfile(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "browser")
	sample.Must(t, err)
	t.Cleanup(func() {
		for try := 0; os.RemoveAll(dir) != nil && try < 20; try++ {
			time.Sleep(100 * time.Millisecond)
		}
	})
	return dir
}

// Context returns the context of the browser's first, blank tab, for chromedp.
func (b *Browser) Context() context.Context { return b.ctx }

// Close shuts the browser down as a user would. It may be called more than once.
func (b *Browser) Close() { b.close() }
