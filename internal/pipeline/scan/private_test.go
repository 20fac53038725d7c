package scan

import (
	"testing"

	"github.com/satchel/satchel/internal/testing/sample"
)

func TestASecretIsRefusedUnlessItIsExcludedOrAllowed(t *testing.T) {
	key := sample.PrivateKey()
	files := sample.Files{"a": "", "server.pem": key, "log.txt": sample.Text(1, 2*smallFile) + key, "prod.env": "DB_PASSWORD=hunter2"}
	p := planOf(t, files)
	sample.WantError(t, p.Problems.Err(), "3 problems", "server.pem: there is a private key", "log.txt: there is", "prod.env: there is an account's password or key", "allow-secrets")
	if len(p.Index.Concepts) != 1 || len(p.Sources) != 1 {
		t.Errorf("the plan has %+v", p.Index.Concepts)
	}
	files["satchel.toml"] = "exclude = ['log.txt', '*.env']\nallow-secrets = 'server.pem'"
	wantConcepts(t, planOf(t, files), "a", "server.pem")
}

func TestOnlyWhatACommandMakesOfASecretCounts(t *testing.T) {
	rendered(t, func() {
		files := sample.Files{"satchel.toml": "generate = [{ files = 'key', command = ['render', 'L', 'plain'] }]", "key": sample.PrivateKey(), "plain": ""}
		wantConcepts(t, planOf(t, files), "key", "plain")
		files["satchel.toml"] = "exclude = 'key'\ngenerate = [{ files = 'plain', command = ['render', 'L', 'key'] }]"
		sample.WantError(t, planOf(t, files).Problems.Err(), "plain: in what [[generate]] makes of it, there is a private key")
	})
}

func TestLayeredArtStaysOutUnlessSomethingAsksForIt(t *testing.T) {
	files := sample.Files{"a/b.PSD": "", "a/c.blend": "", "a/d.kra": "", "a/e.xcf": "", "a/f.aseprite": "", "m.tmx": `<map><image source="a/e.xcf"/></map>`}
	p := planOf(t, files)
	wantConcepts(t, p, "a/e.xcf +a", "a/f.aseprite +a", "m.tmx >a/e.xcf")
	sample.WantError(t, p.Problems, "1 problem", `left out 3 layered art sources, such as "a/b.PSD"`)

	files["satchel.toml"] = "core = ['a/**', 'a/c.blend']\nasset = [{ files = '**/*.{kra,ora}' }]"
	p = planOf(t, files)
	wantConcepts(t, p, "a/c.blend core +a", "a/d.kra core +a", "a/e.xcf core +a", "a/f.aseprite core +a", "m.tmx >a/e.xcf")
	sample.WantError(t, p.Problems, "left out 1 layered art source,")

	rendered(t, func() {
		wantConcepts(t, planOf(t, sample.Files{
			"satchel.toml": "generate = [{ files = 'a/*', concept = '*.out', command = ['render', 'L', '{input}'] }]", "a/b.psd": "x",
		}), "b.psd.out +a")
	})
}
