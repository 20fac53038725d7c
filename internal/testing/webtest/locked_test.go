//go:build !js

package webtest

import (
	"testing"

	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/testing/browser"
	"github.com/satchel/satchel/internal/testing/sample"
)

func TestABrowserUnlocksABundleAndPlaysItOffline(t *testing.T) {
	s, secret := newSite(t, sample.Files{"free": "level"}), seal.Secret{1}
	paid := sample.Files{"paid/a": sample.Noise(1, 900), "paid/b": sample.Text(2, 40_000), "paid/music": sample.Noise(3, 300_000)}
	s.keys = map[string]seal.Secret{"paid": secret}
	sample.Write(t, s.source, sample.Files{"satchel.toml": "[[bundle]]\nname = 'paid'\nlocked = true"})
	s.publish(t, paid)
	p := s.visit(t, browser.Start(t, browser.Options{}))
	for range 2 {
		if r := p.try(command{Do: "sum", Concept: "paid/a"}); r.Err == "" {
			t.Fatal("the bundle is readable without its key")
		}
		p.must(command{Do: "unlock", Key: secret.Text()})
		p.must(command{Do: "keep"})
		p.reads(paid)
		s.Down()
		p.load(s.page, s.URL("live.json"))
	}
}
