package codec

import (
	"iter"
	"slices"
)

const (
	// A sketch is the lowest few hashes of a file's runs of 16 bytes, which is a fair sample of them.
	sketchSize = 64

	// maxSharers bounds the work for a run that is in every file, such as a licence's. It tells nothing anyway.
	maxSharers = 16
)

// Sketches finds which of some files another resembles, in a few kilobytes for each. The zero
// value has no files.
type Sketches struct {
	files map[uint64][]int // by hash
	sizes []int
}

// Add adds a file. Files are numbered from 0.
func (s *Sketches) Add(data []byte) {
	hashes := slices.Compact(slices.Sorted(sampledRuns(data)))
	hashes = hashes[:min(len(hashes), sketchSize)]
	if s.files == nil {
		s.files = map[uint64][]int{}
	}
	for _, hash := range hashes {
		if len(s.files[hash]) < maxSharers {
			s.files[hash] = append(s.files[hash], len(s.sizes))
		}
	}
	s.sizes = append(s.sizes, len(hashes))
}

// SharesIn estimates, for each file that has anything in common with data, the share of its
// content that data has too. It is safe for concurrent use.
func (s *Sketches) SharesIn(data []byte) map[int]float64 {
	shares, seen := map[int]float64{}, map[uint64]bool{}
	for hash := range sampledRuns(data) {
		if files := s.files[hash]; files != nil && !seen[hash] {
			seen[hash] = true
			for _, file := range files {
				shares[file] += 1 / float64(s.sizes[file])
			}
		}
	}
	return shares
}

// sampledRuns yields the lowest eighth of the hashes.
func sampledRuns(data []byte) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		var hash uint64
		for _, b := range data {
			if hash = hash<<4 + gear[b]; hash < 1<<61 && !yield(hash) {
				return
			}
		}
	}
}
