package main

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/base/units"
)

// fleet has many copies of example/bot prefetch the same 22 MB into one cache, over the shaped link.
func fleet(l *lab) {
	source := filepath.Join(l.dir, "source")
	writeSmallFiles(source, 3000)
	for i := range 17 {
		writeNoise(filepath.Join(source, "large", fmt.Sprint(i)), -2-i, 1e6)
	}
	l.build(source, "release")
	t, h, bot := readTree(source), l.shaped(), l.goBuild("./example/bot")
	url := h.url + "/release/live.json"
	fmt.Printf("%d files, %s\n", len(t.names), units.Bytes(t.bytes))
	for _, c := range []struct{ bots, killed int }{{1, 0}, {10, 0}, {50, 5}, {100, 0}} {
		dir := l.fresh("cache")
		var f fleetRun
		sent, _ := h.sent(func() { f = l.runBots(c.bots, c.killed, bot, url, dir) })
		stored := folderSize(dir)
		t.checkCache(url, dir)
		fmt.Printf("%3d bots, %d killed: the median one took %v, %v of CPU and %.0f MiB; the last ended after %v\n",
			c.bots, c.killed, short(median(f.ended)), short(median(f.cpu)), float64(median(f.memory))/(1<<20), short(slices.Max(f.ended)))
		verdict("downloaded / bundle", float64(sent)/float64(t.bytes), 1.5)
		verdict("stored / bundle", float64(stored)/float64(t.bytes), 1.5)
	}
}

// A fleetRun has an entry for each bot that was not killed.
type fleetRun struct {
	ended  []time.Duration // since the first bot was started
	cpu    []time.Duration
	memory []int64
}

// runBots kills the bots that start first, which have the most leases.
func (l *lab) runBots(bots, killed int, program string, args ...string) (f fleetRun) {
	var wg sync.WaitGroup
	var mu sync.Mutex // guards f and failed
	var failed error
	start := time.Now()
	for n := range bots {
		life := 30 * time.Second
		if n < killed {
			life = 300*time.Millisecond + rand.N(1500*time.Millisecond) // the link needs 1.8 s
		}
		ctx, cancel := context.WithTimeout(l.ctx, life)
		wg.Go(func() {
			defer cancel()
			cmd := l.command(ctx, l.dir, program, args...)
			s, err := measure(cmd, 100*time.Millisecond)
			mu.Lock()
			defer mu.Unlock()
			if n >= killed && err != nil {
				failed = err
			} else if n >= killed {
				f.ended, f.memory = append(f.ended, time.Since(start)), append(f.memory, s.memory)
				f.cpu = append(f.cpu, cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime())
			}
		})
		time.Sleep(time.Millisecond)
	}
	wg.Wait()
	check(failed)
	return f
}

// folderSize adds up the lengths of the files, which is no less than they take on the disk.
func folderSize(dir string) (size int64) {
	check(filepath.WalkDir(dir, func(_ string, e fs.DirEntry, err error) error {
		if err == nil && !e.IsDir() {
			size += must(e.Info()).Size()
		}
		return err
	}))
	return size
}
