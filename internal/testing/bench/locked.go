package main

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/loader"
)

// lockedBundle times a bundle with a lock beside the same bundle without, in a small and a large game.
func lockedBundle(l *lab) {
	h, secret := l.bare(), seal.NewSecret()
	for _, game := range []struct {
		free, paid int
		film       int64
	}{{200, 100, 2 << 20}, {20_000 * l.scale, 2_000 * l.scale, 100 << 20}} {
		source := l.fresh("source")
		for i := range game.free {
			writeNoise(filepath.Join(source, "free", smallName(i)), i, 100)
		}
		for i := range game.paid {
			writeNoise(filepath.Join(source, "paid", smallName(i)), -1-i, 4000)
		}
		writeNoise(filepath.Join(source, "paid", "film"), game.free, game.film)
		paid := readTree(filepath.Join(source, "paid"))
		fmt.Printf("%d open files, and a bundle of %d files and %d MB:\n", game.free, game.paid+1, paid.bytes/1e6)

		compare := func(step string, work func(name string, isLocked bool) time.Duration) {
			times := l.race(
				contender{name: step + ", open", run: func() sample { return sample{time: work("open", false)} }},
				contender{name: step + ", locked", run: func() sample { return sample{time: work("locked", true)} }})
			fmt.Printf("  locked / open: %.3g\n", ratio(times[step+", locked"], times[step+", open"]))
		}
		compare("build", func(name string, isLocked bool) time.Duration {
			writeFile(filepath.Join(source, "satchel.toml"), fmt.Appendf(nil, "[[bundle]]\nname = 'paid'\nlocked = %t\n", isLocked))
			o := build.Options{Source: source, Out: l.fresh(filepath.Join("www", name)), Rehash: true}
			if isLocked {
				o.BundleKeys = map[string]seal.Secret{"paid": secret}
			}
			start := time.Now()
			must(build.Run(l.ctx, o))
			return time.Since(start)
		})
		play := func(name string, isLocked bool, work func(*loader.Loader)) (took time.Duration) {
			start := time.Now()
			with(l.config(h.url+"/"+name+"/live.json", filepath.Join(l.dir, name+".cache")), func(ld *loader.Loader) {
				if isLocked {
					check(ld.Unlock(l.ctx, secret.Text()))
				}
				work(ld)
				took = time.Since(start)
				paid.check(must(fs.Sub(ld.CachedFS(), "paid")))
			})
			return took
		}
		compare("download", func(name string, isLocked bool) time.Duration {
			l.fresh(name + ".cache")
			return play(name, isLocked, func(ld *loader.Loader) { check(ld.Keep(loader.Bundles("paid")).Wait(l.ctx)) })
		})
		compare("warm start", func(name string, isLocked bool) time.Duration {
			return play(name, isLocked, func(ld *loader.Loader) { must(ld.Bytes(l.ctx, "paid/"+smallName(0))) })
		})
	}
}
