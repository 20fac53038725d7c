package main

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/satchel/satchel/loader"
)

// overlay copies a folder's files over another's.
func overlay(dst, src string) error {
	return fs.WalkDir(os.DirFS(src), ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return errors.Join(err, os.MkdirAll(filepath.Join(dst, name), 0o755))
		}
		data, err := os.ReadFile(filepath.Join(src, name))
		return errors.Join(err, os.WriteFile(filepath.Join(dst, name), data, 0o644))
	})
}

// update counts the bytes that take a player from the corpus's first release to its second.
func update(l *lab) error {
	dir, err := findCorpus()
	if err != nil {
		return err
	}
	game, source, cacheDir := filepath.Join(dir, "game"), filepath.Join(l.dir, "source"), filepath.Join(l.dir, "cache")
	h, err := l.bare()
	if err = errors.Join(err, overlay(source, game), overlay(source, filepath.Join(dir, "older")), l.build(source, "release")); err != nil {
		return err
	}
	url := h.url + "/release/live.json"
	prefetch := func() error { _, err := l.prefetch(url, cacheDir); return err }
	t, err := readTree(game)
	if err = errors.Join(err, prefetch(), overlay(source, game), l.build(source, "release")); err != nil {
		return err
	}
	bytes, requests, err := h.sent(prefetch)
	if err = errors.Join(err, t.checkCache(url, cacheDir)); err == nil {
		verdict(fmt.Sprintf("bytes, in %d requests, head and index included", requests), float64(bytes), 50_000)
	}
	return err
}

// scattered fetches a random tenth of the small files.
func scattered(l *lab) error {
	source, n := filepath.Join(l.dir, "source"), 10_000*l.scale
	h, err := l.shaped()
	if err = errors.Join(err, writeSmallFiles(source, n), l.build(source, "release")); err != nil {
		return err
	}
	var tenth loader.Content
	for _, i := range rand.New(random(1)).Perm(n)[:n/10] {
		tenth.Concepts = append(tenth.Concepts, smallName(i))
	}
	return with(l.config(h.url+"/release/live.json", filepath.Join(l.dir, "cache")), func(ld *loader.Loader) error {
		needed, err := ld.Missing(l.ctx, tenth)
		if err != nil {
			return err
		}
		time.Sleep(100 * time.Millisecond) // for the index to reach nginx's log
		var took time.Duration
		bytes, requests, err := h.sent(func() error {
			defer func(start time.Time) { took = time.Since(start) }(time.Now())
			return ld.Prefetch(tenth).Wait(l.ctx)
		})
		if err == nil {
			fmt.Printf("%d files in %d requests and %v\n", needed.Files, requests, short(took))
			verdict("bytes sent / bytes needed", float64(bytes)/float64(needed.Bytes), 1.1)
		}
		return err
	})
}

// aged compares a release that has had 50 updates with a fresh build of the same tree.
func aged(l *lab) error {
	const releases, changes = 50, 20
	source, n := filepath.Join(l.dir, "source"), 10_000*l.scale
	err := errors.Join(writeSmallFiles(source, n), l.build(source, "aged"))
	pick := rand.New(random(2))
	for i := 0; i < releases && err == nil; i++ {
		for j := range changes {
			path := filepath.Join(source, smallName(pick.IntN(n)))
			data, readErr := os.ReadFile(path)
			err = errors.Join(err, readErr, os.WriteFile(path, fmt.Append(data, i, j), 0o644))
		}
		err = errors.Join(err, l.build(source, "aged"))
	}
	t, treeErr := readTree(source)
	h, hostErr := l.shaped()
	if err = errors.Join(err, treeErr, hostErr, l.build(source, "fresh")); err != nil {
		return err
	}
	old, fresh := l.satchelContender(t, h.url+"/aged/live.json"), l.satchelContender(t, h.url+"/fresh/live.json")
	old.name, fresh.name = "after 50 releases", "fresh build"
	times, err := l.race(old, fresh)
	if err == nil {
		verdict("aged / fresh", ratio(times[old.name], times[fresh.name]), 1.2)
	}
	return err
}

// urgent times an asset of 100 kB on an idle link, and on one that a prefetch fills.
func urgent(l *lab) error {
	source := filepath.Join(l.dir, "source")
	var err error
	for i := range 16 {
		err = errors.Join(err, writeNoise(filepath.Join(source, "bulk", fmt.Sprint(i)), i, 8<<20))
	}
	h, hostErr := l.shaped()
	if err = errors.Join(err, hostErr, writeNoise(filepath.Join(source, "urgent"), -1, 100_000), l.build(source, "release")); err != nil {
		return err
	}
	beside := func(name string, priority ...loader.Option) contender {
		return contender{name: name, run: func() (s sample, err error) {
			dir, err := l.fresh("cache")
			if err != nil {
				return s, err
			}
			err = with(l.config(h.url+"/release/live.json", dir), func(ld *loader.Loader) error {
				if err := ld.Refresh(l.ctx); err != nil {
					return err
				}
				if len(priority) > 0 {
					for p := ld.Prefetch(loader.Bundles("bulk"), priority...); p.Progress().Bytes < 8<<20; time.Sleep(time.Millisecond) {
						if p.Err() != nil {
							return p.Err()
						}
					}
				}
				start := time.Now()
				_, err := ld.Bytes(l.ctx, "urgent")
				s.time = time.Since(start)
				return err
			})
			return s, err
		}}
	}
	times, err := l.race(beside("idle link"), beside("beside Background", loader.Background), beside("beside Normal", loader.Normal))
	if err == nil {
		verdict("beside Background / idle", ratio(times["beside Background"], times["idle link"]), 2)
		verdict("beside Normal / idle", ratio(times["beside Normal"], times["idle link"]), 2)
	}
	return err
}
