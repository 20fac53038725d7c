package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/satchel/satchel/loader"
)

// overlay copies a folder's files over another's.
func overlay(dst, src string) {
	for _, name := range readTree(src).names {
		writeFile(filepath.Join(dst, name), must(os.ReadFile(filepath.Join(src, name))))
	}
}

// update counts the bytes that take a player from the corpus's first release to its second.
func update(l *lab) {
	dir, h := findCorpus(), l.bare()
	game, source, cacheDir := filepath.Join(dir, "game"), filepath.Join(l.dir, "source"), filepath.Join(l.dir, "cache")
	url := h.url + "/release/live.json"
	overlay(source, game)
	overlay(source, filepath.Join(dir, "older"))
	l.build(source, "release")
	l.prefetch(url, cacheDir)

	overlay(source, game)
	l.build(source, "release")
	bytes, requests := h.sent(func() { l.prefetch(url, cacheDir) })
	readTree(game).checkCache(url, cacheDir)
	verdict(fmt.Sprintf("bytes, in %d requests, head and index included", requests), float64(bytes), 50_000)
}

// scattered fetches a random tenth of the small files.
func scattered(l *lab) {
	source, n, h := filepath.Join(l.dir, "source"), 10_000*l.scale, l.shaped()
	writeSmallFiles(source, n)
	l.build(source, "release")
	var tenth loader.Content
	for _, i := range rand.New(random(1)).Perm(n)[:n/10] {
		tenth.Concepts = append(tenth.Concepts, smallName(i))
	}
	with(l.config(h.url+"/release/live.json", filepath.Join(l.dir, "cache")), func(ld *loader.Loader) {
		needed := must(ld.Missing(l.ctx, tenth))
		time.Sleep(100 * time.Millisecond) // for the index to reach nginx's log
		var took time.Duration
		bytes, requests := h.sent(func() {
			start := time.Now()
			check(ld.Prefetch(tenth).Wait(l.ctx))
			took = time.Since(start)
		})
		fmt.Printf("%d files in %d requests and %v\n", needed.Files, requests, short(took))
		verdict("bytes sent / bytes needed", float64(bytes)/float64(needed.Bytes), 1.1)
	})
}

// aged compares a release that has had 50 updates with a fresh build of the same tree.
func aged(l *lab) {
	const releases, changes = 50, 20
	source, n := filepath.Join(l.dir, "source"), 10_000*l.scale
	writeSmallFiles(source, n)
	l.build(source, "aged")
	pick := rand.New(random(2))
	for i := range releases {
		for j := range changes {
			path := filepath.Join(source, smallName(pick.IntN(n)))
			writeFile(path, fmt.Append(must(os.ReadFile(path)), i, j))
		}
		l.build(source, "aged")
	}
	t, h := readTree(source), l.shaped()
	l.build(source, "fresh")
	old, fresh := l.satchelContender(t, h.url+"/aged/live.json"), l.satchelContender(t, h.url+"/fresh/live.json")
	old.name, fresh.name = "after 50 releases", "fresh build"
	times := l.race(old, fresh)
	verdict("aged / fresh", ratio(times[old.name], times[fresh.name]), 1.2)
}

// urgent times an asset of 100 kB on an idle link, and on one that a prefetch fills.
func urgent(l *lab) {
	source, h := filepath.Join(l.dir, "source"), l.shaped()
	for i := range 16 {
		writeNoise(filepath.Join(source, "bulk", fmt.Sprint(i)), i, 8<<20)
	}
	writeNoise(filepath.Join(source, "urgent"), -1, 100_000)
	l.build(source, "release")
	beside := func(name string, priority ...loader.Option) contender {
		return contender{name: name, run: func() (s sample) {
			with(l.config(h.url+"/release/live.json", l.fresh("cache")), func(ld *loader.Loader) {
				check(ld.Refresh(l.ctx))
				if len(priority) > 0 {
					for p := ld.Prefetch(loader.Bundles("bulk"), priority...); p.Progress().Bytes < 8<<20; time.Sleep(time.Millisecond) {
						check(p.Err())
					}
				}
				start := time.Now()
				must(ld.Bytes(l.ctx, "urgent"))
				s.time = time.Since(start)
			})
			return s
		}}
	}
	times := l.race(beside("idle link"), beside("beside Background", loader.Background), beside("beside Normal", loader.Normal))
	verdict("beside Background / idle", ratio(times["beside Background"], times["idle link"]), 2)
	verdict("beside Normal / idle", ratio(times["beside Normal"], times["idle link"]), 2)
}
