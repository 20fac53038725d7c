package main

import (
	"errors"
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
	return contender{name: title, run: func() (sample, error) {
		start := time.Now()
		for i := range calls {
			if err := op(shuffled[i%len(shuffled)]); err != nil {
				return sample{}, err
			}
		}
		return sample{time: time.Since(start) / calls}, nil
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

func cacheHit(l *lab) error {
	var readFile time.Duration
	for _, size := range []int{8 << 10, 4 << 10, 1 << 10} {
		source := filepath.Join(l.dir, fmt.Sprint("source", size))
		var names, paths []string
		for i := range 1000 {
			names, paths = append(names, smallName(i)), append(paths, filepath.Join(source, smallName(i)))
			if err := writeNoise(paths[i], i, int64(size)); err != nil {
				return err
			}
		}
		c := loader.Config{IndexURL: filepath.Join(l.www, "release", "live.json"), CacheDir: source + ".cache"}
		err := errors.Join(l.build(source, "release"), with(c, func(ld *loader.Loader) error { return ld.Prefetch(loader.Everything()).Wait(l.ctx) }))
		if err != nil {
			return err
		}
		err = with(c, func(ld *loader.Loader) error {
			ours := each(fmt.Sprintf("Bytes, %d KiB", size>>10), names, sized(size, func(name string) ([]byte, error) { return ld.Bytes(l.ctx, name) }))
			peer := each(fmt.Sprintf("os.ReadFile, %d KiB", size>>10), paths, sized(size, os.ReadFile))
			times, err := l.race(ours, peer)
			if readFile = times[peer.name]; err == nil {
				verdict("Bytes / os.ReadFile", ratio(times[ours.name], readFile), 0.5)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return l.resolve(readFile)
}

// resolve times lookups of a thousand concepts, spread over a large index.
func (l *lab) resolve(readFile time.Duration) error {
	n := 100_000 * l.scale
	texts, err := writeIndexes(l.www, n)
	if err != nil {
		return err
	}
	var names []string
	for i := range 1000 {
		names = append(names, smallName(i*(n/1000)))
	}
	for _, kind := range []string{"built", "templated"} {
		text, err := os.ReadFile(texts[kind])
		if err != nil {
			return err
		}
		x, err := index.Parse(text)
		if err != nil {
			return err
		}
		r, err := x.For(index.Profile{Language: "fr-CA", Quality: "high"})
		if err != nil {
			return err
		}
		op := func(name string) error { _, err := r.Resolve(name); return err }
		times, err := l.race(each("Resolve, "+kind, names, op))
		if err != nil {
			return err
		}
		verdict("Resolve / os.ReadFile of 1 KiB", ratio(times["Resolve, "+kind], readFile), 1.0/50)
		verdict("allocations", testing.AllocsPerRun(100, func() { _ = op(names[0]) }), 0)
	}
	return nil
}

// binarySize compares a program that uses a loader with one that only uses net/http.
func binarySize(l *lab) error {
	var sizes []int64
	for _, pkg := range []string{"./internal/testing/bench/baseline", "./example/bot"} {
		path, err := l.goBuild(pkg, "-trimpath", "-ldflags=-s -w")
		if err != nil {
			return err
		}
		info, err := os.Stat(path)
		if err != nil {
			return err
		}
		sizes = append(sizes, info.Size())
		fmt.Printf("%-28s %.2f MB\n", pkg, float64(info.Size())/1e6)
	}
	fmt.Printf("  Satchel adds %.2f MB to a stripped program that has net/http\n", float64(sizes[1]-sizes[0])/1e6)
	return nil
}
