package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/loader"
)

// buildManyReleases builds a game and 100 releases that each change 5 of its files, and calls
// published after each.
func (l *lab) buildManyReleases(source string, published func()) {
	const files, releases, changes = 541, 100, 5
	dice := rand.New(random(3))
	// The files are incompressible, and their sizes log-normal with a sum of 12.6 MB.
	sizes, sum := make([]float64, files), 0.0
	for i := range sizes {
		sizes[i] = math.Exp(1.7 * dice.NormFloat64())
		sum += sizes[i]
	}
	write := func(i, version int) {
		writeNoise(filepath.Join(source, smallName(i)), version*files+i, 1+int64(sizes[i]/sum*12.6e6))
	}
	for i := range files {
		write(i, 0)
	}
	for version := range releases + 1 {
		for range min(version, 1) * changes {
			write(dice.IntN(files), version)
		}
		l.build(source, "release")
		published()
	}
}

// manyReleases measures what those releases leave on the host, and how the first download of
// the last one compares with that of one zip.
func manyReleases(l *lab) {
	const target = 379e6 / 3
	source := filepath.Join(l.dir, "source")
	l.buildManyReleases(source, func() {})
	t, h := readTree(source), l.shaped()
	objects, packs := readTree(filepath.Join(l.www, "release", "objects")), readTree(filepath.Join(l.www, "release", "packs"))
	writeZip(filepath.Join(l.www, "all.zip"), source)
	fmt.Printf("a game of %s leaves %s of objects and %s of packs\n", units.Bytes(t.bytes), units.Bytes(objects.bytes), units.Bytes(packs.bytes))
	verdict("MB on the host", float64(objects.bytes+packs.bytes)/1e6, target/1e6)
	times := l.race(l.satchelContender(t, h.url+"/release/live.json"), l.zipPeer(t, h))
	fmt.Printf("  Satchel / zip: %.3g\n", ratio(times["satchel"], times["zip"]))
}

// collected compares the cache of a player who has kept the game through those releases, after a
// collection, with that of a new player.
func collected(l *lab) {
	source, old, fresh := filepath.Join(l.dir, "source"), filepath.Join(l.dir, "old"), filepath.Join(l.dir, "fresh")
	url := l.bare().url + "/release/live.json"
	play := func(dir string) {
		with(l.config(url, dir), func(ld *loader.Loader) {
			check(ld.Refresh(l.ctx))
			check(ld.Keep(loader.Everything()).Wait(l.ctx))
		})
	}
	l.buildManyReleases(source, func() { play(old) })
	play(fresh)
	before := folderSize(old)
	with(l.config(url, old), func(ld *loader.Loader) { must(ld.Collect(l.ctx)) })
	after, least, t := folderSize(old), folderSize(fresh), readTree(source)
	t.checkCache(url, old)
	fmt.Printf("a game of %s: the cache is %s, and %s once collected; a fresh one is %s\n",
		units.Bytes(t.bytes), units.Bytes(before), units.Bytes(after), units.Bytes(least))
	verdict("collected / fresh", float64(after)/float64(least), 1.15)
}
