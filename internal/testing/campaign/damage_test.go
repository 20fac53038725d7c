//go:build !js

package campaign

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// A harm is done to a file in place, as a disk or another program would do it.
type harm struct {
	name string
	do   func(r *round, f *os.File, data []byte) error
}

var harms = []harm{
	{"flipped", func(r *round, f *os.File, data []byte) error {
		if len(data) == 0 {
			return nil
		}
		return flip(r, f, data, r.IntN(len(data)))
	}},
	{"truncated", func(r *round, f *os.File, data []byte) error { return f.Truncate(int64(r.IntN(len(data) + 1))) }},
	{"emptied", func(_ *round, f *os.File, _ []byte) error { return f.Truncate(0) }},
	{"overwritten", func(r *round, f *os.File, data []byte) error {
		noise := make([]byte, max(len(data), 16))
		for i := range noise {
			noise[i] = byte(r.Uint32())
		}
		_, err := f.WriteAt(noise, 0)
		return err
	}},
	{"deleted", func(_ *round, f *os.File, _ []byte) error {
		_ = f.Close() // or Windows would refuse
		return os.Remove(f.Name())
	}},
}

func flip(r *round, f *os.File, data []byte, at int) error {
	_, err := f.WriteAt([]byte{data[at] ^ 1<<r.IntN(8)}, int64(at))
	return err
}

// A random flip in the catalogue seldom meets the loader's own state, so these aim at
// it: at the records' names and values, the index, and an asset.
var targets = []string{"v1/kept/", "v1/pins/kept/", "v1/pins/indexes/", "v1/indexes/", `{"bundles":["town"]}`, `{"current":`, "cave/sprite", "town/sprite 2"}

func flipEvery(target string) harm {
	return harm{"flipped at " + target, func(r *round, f *os.File, data []byte) (err error) {
		for from := 0; err == nil && bytes.Contains(data[from:], []byte(target)); from += len(target) {
			from += bytes.Index(data[from:], []byte(target))
			err = flip(r, f, data, from+2)
		}
		return err
	}}
}

type injury struct {
	file    string
	harm    harm
	running bool
}

func (i injury) inflict(r *round, dir string) {
	name := filepath.Join(dir, i.file)
	data, err := os.ReadFile(name)
	r.must("read the file to damage", err)
	f, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err == nil {
		defer f.Close()
		err = i.harm.do(r, f, data)
	}
	if err != nil && i.running && runtime.GOOS == "windows" {
		r.Skip("Windows protects the open file:", err)
	}
	r.must("damage the file", err)
}

// A campaign's round is every injury to every file of a cache, for each kind of index.
// A quick run does a sample, in which the catalogue's injuries weigh most.
func TestEveryCacheFileCanBeDamagedAndHeals(t *testing.T) {
	var seen tally
	t.Cleanup(func() { seen.report(t, "damages between runs", "damages under a running loader") })
	for _, k := range []kind{built, large, hashless} {
		t.Run(string(k), func(t *testing.T) {
			t.Parallel()
			h, r := newHost(t), newRound(t, *firstSeed)
			template := usedCache(r, h, k)
			all := injuriesTo(r, template)
			for n := range rounds(1) * len(all) {
				i := all[n%len(all)]
				if *campaign == 0 && r.IntN(20) > 0 && (filepath.Ext(i.file) != ".db" || r.IntN(4) > 0) {
					continue
				}
				play(t, n, func(r *round) {
					defer func() {
						if r.Failed() {
							r.Logf("%s was %s; the loader was running: %v", i.file, i.harm.name, i.running)
						}
					}()
					c := h.config(k, r.TempDir())
					r.must("copy the cache", os.CopyFS(c.CacheDir, os.DirFS(template)))
					if i.running {
						damageWhileRunning(r, c, i, &seen)
					} else {
						damageBetweenRuns(r, c, i, &seen)
					}
					h.ClearLog()
				})
			}
		})
	}
}

var damagedBundles = []string{keptBundle, "cave"}

// usedCache returns a folder with two indexes, a kept bundle and a partial download.
func usedCache(r *round, h *host, k kind) string {
	c := h.config(k, r.TempDir())
	h.publish(k, 1)
	l := r.open(c)
	r.must("refresh", l.Refresh(r.ctx))
	h.publish(k, 2)
	r.must("refresh", l.Refresh(r.ctx))
	r.must("keep", l.Keep(loader.Bundles(keptBundle)).Wait(r.ctx))
	h.Always(loadertest.AnyPath, loadertest.Stall(70_000))
	p := l.Prefetch(loader.Concepts("cave/music"))
	r.eventually("a partial download", func() error {
		if got := p.Progress().Bytes; got < 70_000 {
			return fmt.Errorf("it has %d bytes", got)
		}
		return nil
	})
	r.must("close", l.Close())
	h.Heal()
	return c.CacheDir
}

func injuriesTo(r *round, dir string) (all []injury) {
	r.must("list the cache", fs.WalkDir(os.DirFS(dir), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		ways := slices.Clone(harms)
		for _, target := range targets {
			if filepath.Ext(name) == ".db" {
				ways = append(ways, flipEvery(target))
			}
		}
		for _, way := range ways {
			all = append(all, injury{name, way, false}, injury{name, way, true})
		}
		return nil
	}))
	return all
}

func damageBetweenRuns(r *round, c loader.Config, i injury, seen *tally) {
	seen.add("damages between runs")
	i.inflict(r, c.CacheDir)
	if r.IntN(2) == 0 {
		l := r.openOffline(c)
		_, _ = r.read(l.FS(), members(damagedBundles...)) // what was damaged is missing
		r.must("close", l.Close())
	}
	l := r.open(c)
	r.must("refresh", l.Refresh(r.ctx))
	r.want("online", l, 2, members(damagedBundles...))
	r.wantKept("after the damage", l)
	r.must("close", l.Close())
	r.wantHealed(c, seen)
}

func damageWhileRunning(r *round, c loader.Config, i injury, seen *tally) {
	seen.add("damages under a running loader")
	l := r.open(c)
	r.must("refresh", l.Refresh(r.ctx))
	open, err := l.Open(r.ctx, "town/music")
	r.must("open a file", err)
	defer open.Close()
	i.inflict(r, c.CacheDir)

	data := make([]byte, open.Size())
	if _, err := open.ReadAt(data, 0); err != nil || !bytes.Equal(data, content("town/music", 2, "en")) {
		r.Fatalf("the open file gave %.24q, %v", data, err)
	}
	r.want("online", l, 2, members(damagedBundles...))
	r.wantKept("after the damage", l)
	r.must("close", l.Close())
	r.wantHealed(c, seen)
}

// wantHealed checks that the index, the kept list, the pins and the assets are all there offline.
func (r *round) wantHealed(c loader.Config, seen *tally) {
	r.Helper()
	l := r.openOffline(c)
	r.wantKept("offline", l)
	_, err := l.Missing(r.ctx, loader.Bundles(keptBundle))
	r.must("use the index offline", err)
	if _, err := r.read(l.FS(), members(damagedBundles...)); err != nil {
		// Damage that only a commit meets can take an asset after it was read.
		seen.add("damages that took a second run to heal")
		l.SetOffline(false)
		r.want("in a second run", l, 2, members(damagedBundles...))
		l.SetOffline(true)
	}
	r.want("offline", l, 2, members(damagedBundles...))
	var keptBytes int64
	for _, s := range shapes {
		keptBytes += int64(s.size)
	}
	if u, err := l.Usage(r.ctx); err != nil || u.KeptBytes != keptBytes || u.IndexBytes == 0 {
		r.Fatalf("pins are lost: %+v, %v; want %d kept bytes, and an index", u, err, keptBytes)
	}
}
