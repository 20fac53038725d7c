//go:build !js

package campaign

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// A kind is a kind of index.
type kind string

const (
	built    kind = "built"  // and signed
	locked   kind = "locked" // built, with every bundle locked
	hashed   kind = "hashed"
	large    kind = "large" // hashed, and long enough for the cache to give it files of its own
	sized    kind = "sized" // with no hashes
	hashless kind = "hashless"
)

func (k kind) isBuilt() bool { return k == built || k == locked }

var bundleSecret = seal.Secret{1}

// unlock does what a game does at its start, if its bundles are locked.
func (k kind) unlock(ctx context.Context, l *loader.Loader) error {
	if k != locked {
		return nil
	}
	return l.Unlock(ctx, bundleSecret.Text())
}

const indexPath = "live.json"

var signingKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

// A site is the files of every release, and what is at indexPath for each.
type site struct {
	files   fstest.MapFS
	indexes map[kind][][]byte
}

var theSite = sync.OnceValues(func() (*site, error) {
	dir, err := os.MkdirTemp("", "campaign")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	s := &site{fstest.MapFS{}, map[kind][][]byte{}}
	for n := 1; n <= releases; n++ {
		for _, k := range []kind{built, locked} {
			head, err := buildRelease(k, n, filepath.Join(dir, fmt.Sprint(k, n)), filepath.Join(dir, string(k)))
			if err != nil {
				return nil, err
			}
			s.indexes[k] = append(s.indexes[k], head)
		}
		for _, k := range []kind{hashed, large, sized, hashless} {
			s.indexes[k] = append(s.indexes[k], s.addPlain(k, n))
		}
	}
	return s, errors.Join(s.addFolder(filepath.Join(dir, string(built))), s.addFolder(filepath.Join(dir, string(locked))))
})

// addFolder adds the files of a build's output.
func (s *site) addFolder(out string) error {
	return fs.WalkDir(os.DirFS(out), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() || strings.HasPrefix(name, ".") {
			return err
		}
		data, err := os.ReadFile(filepath.Join(out, name))
		s.files[name] = &fstest.MapFile{Data: data}
		return err
	})
}

func buildRelease(k kind, n int, source, out string) (head []byte, err error) {
	o := build.Options{Source: source, Out: out, Key: signingKey, BundleKeys: map[string]seal.Secret{}}
	files := map[string][]byte{"satchel.toml": []byte("[[asset]]\nfiles = 'menu/{language}/greeting'\n")}
	for _, bundle := range bundles {
		files["satchel.toml"] = fmt.Appendf(files["satchel.toml"], "[[bundle]]\nname = %q\nlocked = %t\n", bundle, k == locked)
		if k == locked {
			o.BundleKeys[bundle] = bundleSecret
		}
	}
	for _, language := range languages {
		files["menu/"+language+"/greeting"] = content(greeting, n, language)
	}
	for _, concept := range members(bundles...) {
		files[concept] = content(concept, n, "en")
	}
	for name, data := range files {
		name = filepath.Join(source, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, data, 0o644)); err != nil {
			return nil, err
		}
	}
	if _, err := build.Run(context.Background(), o); err != nil {
		return nil, err
	}
	return os.ReadFile(filepath.Join(out, indexPath))
}

// addPlain adds a release's files, and returns a plain index of them.
func (s *site) addPlain(k kind, n int) []byte {
	var entries []map[string]string
	add := func(concept string, data []byte) (name string) {
		sum := sha256.Sum256(data)
		name = fmt.Sprintf("plain/%.8x.bin", sum)
		entry := map[string]string{"concept": concept, "concrete-asset": name, "bundle": path.Dir(concept)}
		if k != hashless {
			entry["size"] = fmt.Sprint(len(data))
		}
		if k == hashed || k == large {
			entry["sha256"] = fmt.Sprintf("%x", sum)
		}
		entries = append(entries, entry)
		return name
	}
	for _, concept := range members(bundles...) {
		data := content(concept, n, "en")
		s.files[add(concept, data)] = &fstest.MapFile{Data: data}
	}
	for i := 0; k == large && i < 1000; i++ {
		add(fmt.Sprint("unused/", i), fmt.Append(nil, i))
	}
	text, _ := json.Marshal(entries) // strings always encode
	return text
}

// A host serves the site.
type host struct {
	*loadertest.Origin
	*site
}

func newHost(t testing.TB) *host { return serve(t, theSite) }

func serve(t testing.TB, getSite func() (*site, error)) *host {
	s, err := getSite()
	if err != nil {
		t.Fatal(err)
	}
	h := &host{loadertest.NewOrigin(), s}
	t.Cleanup(h.Close)
	h.ServeFS(s.files)
	return h
}

func (h *host) publish(k kind, release int) { h.Put(indexPath, h.indexes[k][release-1]) }

// configure returns a player's configuration. An empty dir means a cache in memory.
func configure(url string, k kind, dir string) loader.Config {
	c := loader.Config{IndexURL: url, CacheDir: dir, Profile: profile("en")}
	if k.isBuilt() {
		c.PublicKeys = []string{release.FormatPublicKey(signingKey.Public().(ed25519.PublicKey))}
	}
	return c
}

func (h *host) config(k kind, dir string) loader.Config { return configure(h.URL(indexPath), k, dir) }

func profile(language string) loader.Profile {
	return loader.Profile{Language: language, Quality: "high", Platform: "linux"}
}

// tightQuota holds the kept bundle of two releases and one other bundle, each of about
// 355 KB, but not all three bundles and an update.
const tightQuota = 1_000_000
