package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// A sample is one run.
type sample struct {
	time   time.Duration
	memory int64
	output string
}

// A contender is Satchel or a peer. Its run checks the bytes that it got.
type contender struct {
	name string
	slow bool
	run  func() sample
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// race runs the contenders in turn, and prints and returns their median times.
func (l *lab) race(contenders ...contender) map[string]time.Duration {
	contenders = slices.DeleteFunc(contenders, func(c contender) bool { return c.slow && l.skipSlow })
	times, memory := map[string][]time.Duration{}, map[string]int64{}
	for round := range l.runs {
		for _, c := range contenders {
			if c.slow && round >= 3 {
				continue
			}
			s := c.run()
			times[c.name], memory[c.name] = append(times[c.name], s.time), max(memory[c.name], s.memory)
		}
	}
	medians := map[string]time.Duration{}
	for _, c := range contenders {
		all := times[c.name]
		medians[c.name] = median(all)
		fmt.Printf("%-28s %10v  (%v to %v)", c.name, short(median(all)), short(slices.Min(all)), short(slices.Max(all)))
		if memory[c.name] > 0 {
			fmt.Printf("  peak %.0f MiB", float64(memory[c.name])/(1<<20))
		}
		fmt.Println()
	}
	return medians
}

// short rounds to three digits.
func short(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}

// verdict prints a figure beside its upper bound.
func verdict(what string, got, limit float64) {
	result := "met"
	if got > limit {
		result = "MISSED"
	}
	fmt.Printf("  %s: %.5g; target at most %.5g: %s\n", what, got, limit, result)
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }
