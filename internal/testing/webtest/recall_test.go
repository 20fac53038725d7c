//go:build !js

package webtest

import (
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader/loadertest"
)

// withBadRelease returns a player who has played a good release, and then downloaded a bad one.
func withBadRelease(t *testing.T, b *browser.Browser) (*site, player) {
	s := newSite(t, sample.Files{"satchel.toml": "core = ['config']", "config": "good"})
	p := s.visit(t, b)
	p.must(command{Do: "prefetch"})
	s.publish(t, sample.Files{"config": "bad"})
	p.must(command{Do: "refresh"})
	p.must(command{Do: "prefetch"})
	return s, p
}

// launch reloads the game, and returns the configuration that it starts with, or "crashed".
func (s *site) launch(p player) string {
	p.t.Helper()
	p.load(s.page, s.URL("live.json"))
	browser.Eval[bool](p.Tab, `ask({Do: "start"}).then((r) => (globalThis.started = r.Err || r.Text)), true`)
	p.Await("globalThis.started ?? exitCode")
	return browser.Eval[string](p.Tab, `globalThis.started ?? "crashed"`)
}

func recallAfterCrash(t *testing.T, b *browser.Browser) {
	s, p := withBadRelease(t, b)
	s.Always("live.json", loadertest.Silence())
	if got := s.launch(p); got != "crashed" {
		t.Fatalf("with the bad release: %s", got)
	}
	s.publish(t, sample.Files{"config": "fixed"})
	// With a slow host, only a start that waits for the refresh can see the fix.
	s.Always("live.json", loadertest.Delay(500*time.Millisecond))
	first, second := s.launch(p), s.launch(p)
	if second != "fixed" {
		t.Errorf("two launches gave %q and %q", first, second)
	}
}

func rejectionLasts(t *testing.T, b *browser.Browser) {
	s, p := withBadRelease(t, b)
	p.must(command{Do: "reject"})
	if got := s.launch(p); got != "good" {
		t.Errorf("after a reload: %s", got)
	}
	p.must(command{Do: "refresh"})
	p.reads(sample.Files{"config": "good"})
	s.publish(t, sample.Files{"config": "fixed"})
	p.must(command{Do: "refresh"})
	p.reads(sample.Files{"config": "fixed"})
}
