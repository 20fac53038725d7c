package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"

	"github.com/satchel/satchel/internal/base/units"
)

// manyReleases measures what 100 releases that each change 5 files leave on the host, and
// how the first download of the last one compares with that of one zip.
func manyReleases(l *lab) {
	const files, releases, changes, target = 541, 100, 5, 379e6 / 3
	source, dice := filepath.Join(l.dir, "source"), rand.New(random(3))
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
	}
	t, h := readTree(source), l.shaped()
	objects, packs := readTree(filepath.Join(l.www, "release", "objects")), readTree(filepath.Join(l.www, "release", "packs"))
	writeZip(filepath.Join(l.www, "all.zip"), source)
	fmt.Printf("a game of %s leaves %s of objects and %s of packs\n", units.Bytes(t.bytes), units.Bytes(objects.bytes), units.Bytes(packs.bytes))
	verdict("MB on the host", float64(objects.bytes+packs.bytes)/1e6, target/1e6)
	times := l.race(l.satchelContender(t, h.url+"/release/live.json"), l.zipPeer(t, h))
	fmt.Printf("  Satchel / zip: %.3g\n", ratio(times["satchel"], times["zip"]))
}
