package main

import (
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"time"

	"github.com/satchel/satchel/loader"
)

// cachedGame returns the configuration of a player who has every file of a source in the cache.
func (l *lab) cachedGame(source string) loader.Config {
	name := filepath.Base(source)
	l.build(source, name)
	c := loader.Config{IndexURL: filepath.Join(l.www, name, "live.json"), CacheDir: source + ".cache"}
	with(c, func(ld *loader.Loader) { check(ld.Prefetch(loader.Everything()).Wait(l.ctx)) })
	return c
}

// keepAndRemove shows that a call costs what it touches, and not what the cache holds.
func keepAndRemove(l *lab) {
	var removals [2]time.Duration
	for i, count := range []int{20, 200} {
		source := filepath.Join(l.dir, fmt.Sprint("source", count))
		var bundles []string
		for n := range 500 * count {
			writeNoise(filepath.Join(source, smallName(n)), n, 100)
			if n%500 == 0 {
				bundles = append(bundles, filepath.Dir(smallName(n)))
			}
		}
		c := l.cachedGame(source)
		timed := func(name string, before, work func(*loader.Loader)) contender {
			return contender{name: name, run: func() (s sample) {
				with(c, func(ld *loader.Loader) {
					check(ld.Refresh(l.ctx))
					before(ld)
					start := time.Now()
					work(ld)
					s.time = time.Since(start)
					check(ld.Unkeep(l.ctx, loader.Everything()))
				})
				return s
			}}
		}
		nothing := func(*loader.Loader) {}
		keepAll := func(ld *loader.Loader) { check(ld.Keep(loader.Bundles(bundles...)).Wait(l.ctx)) }
		fmt.Printf("%d bundles of 500 files:\n", count)
		times := l.race(
			timed("one Keep", nothing, keepAll),
			timed("a Keep for each", nothing, func(ld *loader.Loader) {
				for _, name := range bundles {
					check(ld.Keep(loader.Bundles(name)).Wait(l.ctx))
				}
			}),
			timed("Remove of one", func(ld *loader.Loader) {
				keepAll(ld)
				must(ld.Remove(l.ctx, loader.Bundles(bundles[0]))) // a run's first reads the pins
			}, func(ld *loader.Loader) {
				if must(ld.Remove(l.ctx, loader.Bundles(bundles[1]))) != 500*100 {
					check(fmt.Errorf("%s was not removed", bundles[1]))
				}
			}),
		)
		verdict("a Keep for each / one Keep", ratio(times["a Keep for each"], times["one Keep"]), 3)
		removals[i] = times["Remove of one"]
	}
	verdict("Remove, in ten times the cache", ratio(removals[1], removals[0]), 3)
}

// manyHandles loads 10,000 cached small files in one tick, and then runs Update until they are ready.
func manyHandles(l *lab) {
	const files = 10_000
	source := filepath.Join(l.dir, "source")
	writeSmallFiles(source, files)
	c, decoder := l.cachedGame(source), loader.DecodeFunc(io.ReadAll)
	var names []string
	for i := range files {
		names = append(names, smallName(i))
	}
	var calls []time.Duration
	goroutines := 0
	times := l.race(contender{name: "Load", run: func() (s sample) {
		with(c, func(ld *loader.Loader) {
			check(ld.Refresh(l.ctx))
			runtime.GC()
			scope, start := ld.NewScope(), time.Now()
			for _, name := range names {
				loader.Load(scope, name, decoder)
			}
			for calls = append(calls, time.Since(start)); !scope.Ready(); time.Sleep(time.Millisecond) {
				goroutines = max(goroutines, runtime.NumGoroutine())
				ld.Update(4 * time.Millisecond)
				check(scope.Err())
			}
			s.time = time.Since(start)
		})
		return s
	}})
	verdict("until all are ready, ms", ratio(times["Load"], time.Millisecond), 100)
	verdict("the calls, ms", ratio(median(calls), time.Millisecond), 10)
	verdict("goroutines", float64(goroutines), 200)
}
