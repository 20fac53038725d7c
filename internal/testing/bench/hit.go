package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/loader"
)

// each returns a contender that times op, over the names in random order.
func each(title string, names []string, op func(name string) error) contender {
	const calls = 100_000
	order := rand.New(random(3)).Perm(len(names))
	shuffled := make([]string, len(names))
	for i, n := range order {
		shuffled[i] = string([]byte(names[n])) // laid out in the order of use, as a game's would be near its code
	}
	return contender{name: title, run: func() sample {
		start := time.Now()
		for i := range calls {
			check(op(shuffled[i%len(shuffled)]))
		}
		return sample{time: time.Since(start) / calls}
	}}
}

func sized(size int, read func(string) ([]byte, error)) func(string) error {
	return func(name string) error {
		data, err := read(name)
		if err == nil && len(data) != size {
			err = fmt.Errorf("%s has %d bytes", name, len(data))
		}
		return err
	}
}

func cacheHit(l *lab) {
	var readFile time.Duration
	for _, size := range []int{8 << 10, 4 << 10, 1 << 10} {
		source := filepath.Join(l.dir, fmt.Sprint("source", size))
		var names, paths []string
		for i := range 1000 {
			names, paths = append(names, smallName(i)), append(paths, filepath.Join(source, smallName(i)))
			writeNoise(paths[i], i, int64(size))
		}
		l.build(source, "release")
		c := loader.Config{IndexURL: filepath.Join(l.www, "release", "live.json"), CacheDir: source + ".cache"}
		with(c, func(ld *loader.Loader) { check(ld.Prefetch(loader.Everything()).Wait(l.ctx)) })
		with(c, func(ld *loader.Loader) {
			ours := each(fmt.Sprintf("Bytes, %d KiB", size>>10), names, sized(size, func(name string) ([]byte, error) { return ld.Bytes(l.ctx, name) }))
			peer := each(fmt.Sprintf("os.ReadFile, %d KiB", size>>10), paths, sized(size, os.ReadFile))
			times := l.race(ours, peer)
			readFile = times[peer.name]
			verdict("Bytes / os.ReadFile", ratio(times[ours.name], readFile), 0.5)
		})
	}
	l.resolve(readFile)
}

// resolve times lookups of a thousand concepts, spread over a large index.
func (l *lab) resolve(readFile time.Duration) {
	n := 100_000 * l.scale
	texts := writeIndexes(l.www, n)
	var names []string
	for i := range 1000 {
		names = append(names, smallName(i*(n/1000)))
	}
	for _, kind := range []string{"built", "templated"} {
		x := must(index.Parse(must(os.ReadFile(texts[kind]))))
		r := must(x.For(index.Profile{Language: "fr-CA", Quality: "high"}))
		op := func(name string) error { _, err := r.Resolve(name); return err }
		times := l.race(each("Resolve, "+kind, names, op))
		verdict("Resolve / os.ReadFile of 1 KiB", ratio(times["Resolve, "+kind], readFile), 1.0/50)
		verdict("allocations", testing.AllocsPerRun(100, func() { _ = op(names[0]) }), 0)
	}
}

// binarySize compares a program that uses a loader with one that only uses net/http.
func binarySize(l *lab) {
	var sizes []int64
	for _, pkg := range []string{"./internal/testing/bench/baseline", "./example/bot"} {
		size := must(os.Stat(l.goBuild(pkg, "-trimpath", "-ldflags=-s -w"))).Size()
		sizes = append(sizes, size)
		fmt.Printf("%-28s %.2f MB\n", pkg, float64(size)/1e6)
	}
	fmt.Printf("  Satchel adds %.2f MB to a stripped program that has net/http\n", float64(sizes[1]-sizes[0])/1e6)
}
