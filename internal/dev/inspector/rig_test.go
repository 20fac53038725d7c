package inspector_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/satchel/satchel/internal/console/socket"
	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/dev/inspector"
	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/gameloop"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/console"
)

var text = loader.DecodeFunc(func(r io.Reader) (string, error) {
	data, err := io.ReadAll(r)
	return string(data), err
})

// serve starts an inspector that can find no game but the test's own, and returns its URL.
func serve(t testing.TB, o devserver.Options, page inspector.Options) string {
	return serveThrough(t, o, page, func(http.ResponseWriter, *http.Request) bool { return true })
}

// serveThrough shows each request to pass first, which may delay it, or answer it and return false.
func serveThrough(t testing.TB, o devserver.Options, page inspector.Options, pass func(http.ResponseWriter, *http.Request) bool) string {
	sockets, err := os.MkdirTemp("", "games") // a socket's path must be short
	sample.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(sockets) })
	t.Setenv(socket.FolderVariable, sockets)

	o.State = t.TempDir()
	page.Server, err = devserver.Start(t.Context(), o)
	sample.Must(t, err)
	handler := inspector.New(page)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if pass(w, r) {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		web.CloseClientConnections()
		web.Close()
		sample.Must(t, page.Server.Close())
	})
	return web.URL
}

// play runs a game with a console until the test ends.
func play(t testing.TB, url string, c loader.Config, con console.Config) (*loader.Loader, *console.Server) {
	c.IndexURL, c.Watch = url+devserver.HeadPath, true
	l, err := loader.Open(c)
	sample.Must(t, err)
	server, err := console.Listen(l, con)
	sample.Must(t, err)
	stop := gameloop.Start(l)
	t.Cleanup(func() {
		stop()
		_ = server.Close()
		_ = l.Close()
	})
	return l, server
}

// chromium is the browser that the tests share. The first that needs it starts it.
var chromium *browser.Browser

func TestMain(m *testing.M) {
	m.Run()
	for _, f := range slices.Backward(atExit) {
		f()
	}
}

var atExit []func()

// outliving is a test whose clean-ups wait until all tests have ended.
type outliving struct{ testing.TB }

func (outliving) Cleanup(f func()) { atExit = append(atExit, f) }

func newTab(t testing.TB) *browser.Tab {
	if chromium == nil {
		chromium = browser.Start(outliving{t}, browser.Options{})
	}
	return chromium.NewTab(t)
}

// open shows the inspector, with helpers for the tests' expressions.
func open(t testing.TB, url string) *browser.Tab {
	tab := newTab(t)
	browser.Run(tab, chromedp.EmulateViewport(1360, 760))
	tab.OnEveryPage(`
		window.one = (selector) => document.querySelector(selector);
		window.texts = (selector) => [...document.querySelectorAll(selector)].map((e) => e.textContent);
		window.enter = (selector, value, event) => { one(selector).value = value; return one(selector).dispatchEvent(new Event(event)); };`)
	tab.Go(url)
	tab.Await(`one('.row .path')`)
	return tab
}

func do(tab *browser.Tab, statement string) { browser.Eval[bool](tab, statement+"; true") }

func click(tab *browser.Tab, selector string) {
	browser.Run(tab, chromedp.Click(chromedp.CSS(selector)))
}
