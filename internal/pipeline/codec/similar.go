package codec

import (
	"cmp"
	"io"
	"maps"
	"math/bits"
	"slices"

	"github.com/satchel/satchel/internal/format/chunks"
	"github.com/satchel/satchel/internal/format/release"
)

const (
	// One position in 256 is sampled, which finds a moved file of a few kilobytes in an archive.
	// A version that would have too many samples for memory is sampled more thinly.
	minSampleBits = 8
	maxSlotBits   = 22
)

// An oldVersion finds the chunks of an earlier version that equal or resemble new bytes.
type oldVersion struct {
	chunks  []chunks.Span
	numbers map[release.Digest]int

	// samples is a hash table of the rolling hash at some positions. A collision loses a sample.
	samples              []slot
	slotBits, sampleBits int
}

// A slot holds one sample: more bits of its hash, and the number of its chunk.
type slot struct{ check, chunk uint32 }

func readOldVersion(r io.Reader, size int64) (*oldVersion, error) {
	sizeBits := bits.Len64(uint64(size))
	v := &oldVersion{numbers: map[release.Digest]int{}, slotBits: min(max(sizeBits-minSampleBits+1, 1), maxSlotBits)}
	v.samples, v.sampleBits = make([]slot, 1<<v.slotBits), max(sizeBits-v.slotBits+1, minSampleBits)
	var offset int64
	err := cut(r, func(chunk []byte) error {
		number := len(v.chunks)
		v.chunks = append(v.chunks, chunks.Span{Offset: offset, Size: int64(len(chunk))})
		v.numbers[release.Sum(chunk)] = number
		v.visitSamples(chunk, func(s *slot, check uint32) { *s = slot{check, uint32(number)} })
		offset += int64(len(chunk))
		return nil
	})
	return v, err
}

// visitSamples visits positions that are chosen by their content, so that equal bytes have
// equal samples wherever they lie. No check is zero, which marks an empty slot.
func (v *oldVersion) visitSamples(data []byte, visit func(s *slot, check uint32)) {
	var hash uint64
	limit := uint64(1) << (64 - v.sampleBits)
	for _, b := range data {
		hash = hash<<1 + gear[b]
		if hash < limit {
			const goldenRatio = 0x9e3779b97f4a7c15 // multiplying by it spreads the hash over the high bits
			visit(&v.samples[hash*goldenRatio>>(64-v.slotBits)], uint32(hash>>16)|1)
		}
	}
}

// resembling returns the parts that have most in common with data, as many as a step may read.
// The chunk with the number next is among them, if there is one.
func (v *oldVersion) resembling(data []byte, next int) (parts []chunks.Span) {
	votes := map[int]int{}
	v.visitSamples(data, func(s *slot, check uint32) {
		if s.check == check {
			votes[int(s.chunk)]++
		}
	})
	if next < len(v.chunks) {
		votes[next] = len(data)
	}
	best := slices.SortedFunc(maps.Keys(votes), func(a, b int) int { return cmp.Or(votes[b]-votes[a], a-b) })
	var size int64
	for i, number := range best {
		size += v.chunks[number].Size
		if size > chunks.MaxStepSource {
			best = best[:i]
			break
		}
	}
	slices.Sort(best)
	for _, number := range best {
		parts = appendMerged(parts, v.chunks[number])
	}
	return parts
}

// appendMerged appends a span, or extends the last one if the two touch.
func appendMerged(spans []chunks.Span, s chunks.Span) []chunks.Span {
	if last := len(spans) - 1; last >= 0 && spans[last].End() == s.Offset {
		spans[last].Size += s.Size
		return spans
	}
	return append(spans, s)
}
