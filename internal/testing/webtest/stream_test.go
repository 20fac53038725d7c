//go:build !js

package webtest

import (
	"fmt"
	"testing"

	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/loader/loadertest"
)

func TestABrowserStreamsAndReusesChunks(t *testing.T) {
	s, b := newSite(t, someAssets()), browser.Start(t, browser.Options{})
	p := s.visit(t, b)
	wantSent := func(what string, limit int64) {
		t.Helper()
		if sent := s.BodyBytes(loadertest.AnyPath); sent > limit {
			t.Errorf("%s took %d bytes, want at most %d", what, sent, limit)
		}
	}
	streams := func() {
		t.Helper()
		for _, concept := range []string{"level/big", "level/long"} {
			const offset = 1_500_000
			if got := p.must(command{Do: "stream", Concept: concept, Offset: offset}); got.Text != fmt.Sprintf("%x", s.files[concept][offset:][:32]) || got.Warning != "" {
				t.Errorf("%s: got %+v", concept, got)
			}
		}
	}
	streams()
	wantSent("a short read of two files", 600_000)

	p.must(command{Do: "keep"}) // which completes them, and makes that durable
	big := s.files["level/big"]
	s.publish(t, sample.Files{"level/big": "so that no patch leads from the first version"})
	s.publish(t, sample.Files{"level/big": big[:1<<20] + "new" + big[1<<20:]})
	s.ClearLog()
	p.must(command{Do: "refresh"})
	p.reads(s.files)
	wantSent("an update", 600_000)

	p.must(command{Do: "clear"})
	streams()
	p.must(command{Do: "unkeep"}) // which syncs
	s.Down()
	p.load(s.page, s.URL("live.json"))
	streams()
	p.fails(command{Do: "stream", Concept: "level/big"}, "offline")
}

func TestABrowserReadsAhead(t *testing.T) {
	files := sample.Files{}
	for i := range 200 {
		files[fmt.Sprint("sprites/", i)] = fmt.Sprint("sprite ", i)
	}
	s := newSite(t, files)
	p := s.visit(t, browser.Start(t, browser.Options{}))
	s.ClearLog()
	p.reads(files)
	if n := len(s.Requests(loadertest.AnyPath)); n > len(files)/4 {
		t.Errorf("%d requests for %d files", n, len(files))
	}
}
