package main

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"time"
)

// growth compares a game of 10,000 files with one of 100,000: the memory of a first prefetch,
// and the time to build a change of one file and to take it as a player.
func growth(l *lab) {
	h := l.bare()
	var builds, updates [2]time.Duration
	for i, n := range []int{10_000, 100_000} {
		name := fmt.Sprint("release", n)
		source, cacheDir, url := filepath.Join(l.dir, "source"+name), l.fresh("cache"), h.url+"/"+name+"/live.json"
		sizes := rand.New(random(1))
		for i := range n {
			writeNoise(filepath.Join(source, smallName(i)), i, 200+sizes.Int64N(1800))
		}
		l.build(source, name)
		first := l.prefetch(url, cacheDir)
		fmt.Printf("%d files: a first prefetch takes %v and %.0f MB\n", n, short(first.time), float64(first.memory)/1e6)
		if i == 1 {
			verdict("peak memory, MB", float64(first.memory)/1e6, 128)
		}

		changes := 0
		times := l.race(
			contender{name: "building one change", run: func() sample {
				changes++
				writeNoise(filepath.Join(source, smallName(n/2)), -changes, 1000)
				return l.exec(l.dir, l.satchel, "build", source, "--out", filepath.Join(l.www, name))
			}},
			contender{name: "updating a player", run: func() sample { return l.prefetch(url, cacheDir) }},
		)
		readTree(source).checkCache(url, cacheDir)
		builds[i], updates[i] = times["building one change"], times["updating a player"]
	}
	verdict("building, ten times the files", ratio(builds[1], builds[0]), 12)
	verdict("updating, ten times the files", ratio(updates[1], updates[0]), 12)
}
