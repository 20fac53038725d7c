package readahead

import (
	"iter"
	"strings"
)

// The window is how many bytes may have been fetched ahead, and not read.
const (
	// freeMisses cost only their own bytes. The next one opens the window, and each one after that
	// widens it by lazyStep.
	freeMisses = 2
	lazyStep   = 512 << 10

	// Up to lazyReads reads may be a few that are scattered over the game, and so waste at most lazyWindow.
	lazyReads  = 10
	lazyWindow = 3 * lazyStep

	// From then on a miss earns about what a fast link carries while it waits, or its own size. A game that reads
	// in no order needs the window to cover all that it will read, and maxWindow bounds what a wrong guess costs.
	eagerStep = 1 << 20
	maxWindow = 32 << 20
)

// The flight is how many bytes may be on their way at once: what the link carries in flightTrips round trips.
// That keeps the link busy, and leaves no long queue for a read to wait behind.
const (
	minFlight   = 128 << 10
	flightTrips = 2

	// probeGain lets the flight find a fast link within a few round trips.
	probeGain = 4
)

// A file of up to smallFile bytes costs less than the round trip that it may save. A larger one is fetched
// only in a folder from which the game has read one of a like size, and only if the link carries it soon.
const (
	smallFile = 128 << 10
	likeSize  = 4 // times what was read, or times the flight
)

// maxGrowth bounds the room that a window fills in the cache, as a multiple of its size.
const maxGrowth = 4

// costOf returns how much of the window a file takes, given its size on the wire and in the cache.
func costOf(wire, stored int64) int64 { return max(wire, stored/maxGrowth) }

// A window is what a run of reads has shown. Its methods have no effects beyond it.
type window struct {
	reads, misses int
	size, flight  int64

	last    string           // the concept that was read last
	reach   string           // the deepest folder that holds every read, with its slash
	largest map[string]int64 // by folder, the largest read above smallFile
}

// noteRead counts a read of something that the game had not read before.
func (w *window) noteRead(concept string, size int64) {
	if w.reads++; w.reads == 1 {
		w.reach, w.flight, w.largest = folderOf(concept), minFlight, map[string]int64{}
	}
	for !strings.HasPrefix(concept, w.reach) {
		w.reach = folderOf(w.reach)
	}
	if w.last = concept; size > smallFile {
		w.largest[folderOf(concept)] = max(w.largest[folderOf(concept)], size)
	}
}

// noteMiss follows noteRead if the read was not foreseen.
func (w *window) noteMiss(size int64) {
	switch w.misses++; {
	case w.misses <= freeMisses:
	case w.reads <= lazyReads:
		w.size = min(w.size+lazyStep, lazyWindow)
	default:
		w.size = min(w.size+max(eagerStep, size), maxWindow)
	}
}

// noteLink takes what has arrived in the last round trip.
func (w *window) noteLink(carried int64) {
	if carried >= w.flight*3/4 { // the link was not what held it back
		w.flight = min(probeGain*carried, maxWindow)
	} else {
		w.flight = max(flightTrips*carried, w.flight*3/4, minFlight)
	}
}

// suits reports whether a file is worth fetching on a guess.
func (w *window) suits(concept string, size int64) bool {
	return size <= smallFile || size <= likeSize*min(w.largest[folderOf(concept)], w.flight)
}

// folderOf returns the folder that holds a concept or a folder, with its slash. The top one is "".
func folderOf(name string) string {
	return name[:strings.LastIndex(strings.TrimSuffix(name, "/"), "/")+1]
}

// visitNeighbours visits the concepts near one until visit returns false: those after it in its folder, then
// those before it, and then likewise in each folder above, up to reach. names lists the concepts from a name on.
func visitNeighbours(names func(from string) iter.Seq[string], concept, reach string, visit func(string) bool) {
	visitRange := func(from, folder, before string) bool {
		for name := range names(from) {
			if !strings.HasPrefix(name, folder) || before != "" && name >= before {
				break
			}
			if !visit(name) {
				return false
			}
		}
		return true
	}
	for inner, after := concept, concept+"\x00"; ; {
		folder := folderOf(inner)
		if !visitRange(after, folder, "") || !visitRange(folder, folder, inner) || len(folder) <= len(reach) {
			return
		}
		inner, after = folder, strings.TrimSuffix(folder, "/")+"0" // the byte after the slash
	}
}
