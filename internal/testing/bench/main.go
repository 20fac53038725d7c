// Bench measures Satchel beside its peers, in one run, and prints medians and ratios.
//
//	go run ./internal/testing/bench [-runs N] [-scale N] [CASE...]
//
// It runs on Linux, and needs nginx, curl, aria2c, unzip, xdelta3, zstd and casync.
// docs/performance.md describes the cases.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"slices"
)

// A benchmark is one case.
type benchmark struct {
	name string
	run  func(*lab)
}

var benchmarks = []benchmark{
	{"small", smallFiles}, {"corpus", corpus}, {"update", update}, {"scattered", scattered}, {"aged", aged}, {"releases", manyReleases},
	{"opensprites", openSprites}, {"opencorpus", openCorpus}, {"opensmall", openSmallFiles},
	{"collected", collected}, {"fleet", fleet},
	{"large", largeFile}, {"warm", warmStart}, {"baked", bakedStart}, {"hit", cacheHit}, {"frames", frames}, {"urgent", urgent}, {"size", binarySize},
	{"growth", growth}, {"keep", keepAndRemove}, {"handles", manyHandles}, {"bakedpath", bakedPath},
	{"locked", lockedBundle},
	{"firstbyte", firstByte}, {"stream", wholeStream},
	{"tar", tarUpdate}, {"insertions", insertionsUpdate}, {"skipped", skippedUpdates}, {"zip", zipUpdate}, {"patchlimit", patchLimitUpdate},
}

func main() {
	log.SetFlags(0)
	if children := map[string]func([]string){childArg: warmChild, gameArg: gameChild, pathArg: pathChild}; len(os.Args) > 1 && children[os.Args[1]] != nil {
		if err := attempt(func() { children[os.Args[1]](os.Args[2:]) }); err != nil {
			log.Fatal(err)
		}
		return
	}
	var o options
	flag.IntVar(&o.runs, "runs", 5, "runs of each contender, of which the median counts")
	flag.IntVar(&o.scale, "scale", 1, "multiply the number of files and concepts, and the large file's size")
	flag.BoolVar(&o.skipSlow, "quick", false, "leave out the peers that take many times longer than the rest")
	flag.Parse()
	for _, name := range flag.Args() {
		if !slices.ContainsFunc(benchmarks, func(b benchmark) bool { return b.name == name }) {
			log.Fatalf("there is no case %q", name)
		}
	}
	if o.runs < 1 || o.scale < 1 {
		log.Fatal("-runs and -scale must be positive")
	}
	if err := run(o, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

func run(o options, names []string) error {
	var errs []error
	for _, b := range benchmarks {
		if len(names) > 0 && !slices.Contains(names, b.name) {
			continue
		}
		fmt.Printf("== %s\n", b.name)
		l := &lab{options: o, ctx: context.Background()}
		if err := attempt(func() { l.open(); b.run(l) }); errors.Is(err, errSkipped) {
			fmt.Println(err)
		} else if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", b.name, err))
			fmt.Println("failed:", err)
		}
		l.close()
		fmt.Println()
	}
	return errors.Join(errs...)
}

// A failure is the panic with which check ends a case.
type failure struct{ err error }

// check ends the case if there is an error, as t.Fatal ends a test. Only the case's own
// goroutine may call it.
func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// must is check for a call that also returns a value.
func must[T any](value T, err error) T {
	check(err)
	return value
}

// attempt runs work, and returns the error with which check ended it.
func attempt(work func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.err
		default:
			panic(cause)
		}
	}()
	work()
	return nil
}
