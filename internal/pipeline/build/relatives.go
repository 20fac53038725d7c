package build

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"sync"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/codec"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// A variant that is new to a release has no earlier version to be patched from. But it may have
// been moved or renamed, or have begun as a copy of its neighbour. This file finds that relative.

// A variantKey identifies a variant across releases.
type variantKey struct{ concept, when string }

// A newcomer is a variant that the previous release lacks, with an object that it lacks too.
type newcomer struct {
	variantKey
	task *task
}

// A relative is a variant of the previous release.
type relative struct {
	variantKey
	object release.Object
	gone   bool // the new release lacks the variant
}

// A family is the variants among which a newcomer may have a relative: those of its type that
// are gone, and those that lie beside it for the same players.
type family struct{ ext, folder, when string }

func (k variantKey) anywhere() family { return family{ext: path.Ext(k.concept)} }
func (k variantKey) beside() family   { return family{path.Ext(k.concept), path.Dir(k.concept), k.when} }

func (r relative) family() family {
	if r.gone {
		return r.anywhere()
	}
	return r.beside()
}

// followRelatives has each newcomer follow what is gone under the same file name, or else
// the member of its families that has most of its content.
func (w *writer) followRelatives(ctx context.Context, newcomers []newcomer, relatives []relative) error {
	namesakes := map[string][]relative{}
	for _, r := range relatives {
		if r.gone {
			namesakes[path.Base(r.concept)] = append(namesakes[path.Base(r.concept)], r)
		}
	}
	families := map[family]bool{}
	newcomers = slices.DeleteFunc(newcomers, func(n newcomer) bool {
		if all := namesakes[path.Base(n.concept)]; all != nil {
			n.task.follow(slices.MinFunc(all, n.compare).object)
			return true
		}
		families[n.anywhere()], families[n.beside()] = true, true
		return false
	})
	// Compressed formats, such as PNG, have nothing in common with their neighbours.
	relatives = slices.DeleteFunc(relatives, func(r relative) bool {
		return !families[r.family()] || !r.gone && (!r.object.Compressed() || r.object.Size > release.MinChunkedSize)
	})
	if len(relatives) == 0 {
		return nil
	}
	return w.followMostAlike(ctx, newcomers, relatives)
}

// compare orders namesakes: the one for the same players first, then by how much of its path is the same, then by size.
func (n newcomer) compare(a, b relative) int {
	distance := func(r relative) []int64 {
		same := 0
		for same < min(len(r.concept), len(n.concept)) && r.concept[len(r.concept)-1-same] == n.concept[len(n.concept)-1-same] {
			same++
		}
		others, sizes := int64(1), r.object.Size-n.task.object.Size
		if r.when == n.when {
			others = 0
		}
		return []int64{others, int64(-same), max(sizes, -sizes)}
	}
	return slices.Compare(distance(a), distance(b))
}

func (w *writer) followMostAlike(ctx context.Context, newcomers []newcomer, relatives []relative) error {
	var sketches codec.Sketches
	for _, n := range newcomers {
		sketches.Add(w.startOf(ctx, n.task.object))
	}
	type match struct {
		relative int
		share    float64
	}
	// Even a text with no run in common shares words with its neighbours. A patch from one is
	// worth having, since it travels with the update's other patches.
	anyOf := map[family]int{}
	for i, r := range relatives {
		if j, ok := anyOf[r.family()]; !r.gone && (!ok || min(r.object.Size, wordySize) > relatives[j].object.Size) {
			anyOf[r.family()] = i
		}
	}
	best := slices.Repeat([]match{{relative: -1}}, len(newcomers))
	for n := range best {
		if i, ok := anyOf[newcomers[n].beside()]; ok && newcomers[n].task.object.Size <= maxMemberSize {
			best[n].relative = i
		}
	}
	var mu sync.Mutex // guards best
	numbers := make([]int, len(relatives))
	for i := range numbers {
		numbers[i] = i
	}
	err := parallel.Each(ctx, downloads, numbers, func(ctx context.Context, i int) error {
		shares, kin := sketches.SharesIn(w.startOf(ctx, relatives[i].object)), relatives[i].family()
		mu.Lock()
		defer mu.Unlock()
		for n, share := range shares {
			better := share > best[n].share || share == best[n].share && i < best[n].relative
			if better && (kin == newcomers[n].anywhere() || kin == newcomers[n].beside()) {
				best[n] = match{i, share}
			}
		}
		return nil
	})
	for n, m := range best {
		if m.relative < 0 {
			continue
		}
		r := relatives[m.relative]
		if !r.gone {
			r.object.Patches = nil // its history is not the newcomer's
		}
		newcomers[n].task.follow(r.object)
	}
	return err
}

// startOf returns as much of an object as is compared. What cannot be read is like nothing else.
func (w *writer) startOf(ctx context.Context, o release.Object) []byte {
	if source, ok := w.plan.Sources[o.SHA256]; ok {
		f, err := os.Open(source)
		if err != nil {
			return nil
		}
		defer f.Close()
		data := make([]byte, min(o.Size, comparedSize))
		n, _ := f.ReadAt(data, 0)
		return data[:n]
	}
	data, _ := w.out.read(func(r destination.Reader) ([]byte, error) {
		var start startWriter
		if err := destination.CopyObject(ctx, &start, r, o); err != nil && !errors.Is(err, errEnough) {
			return nil, err
		}
		return start[:min(len(start), comparedSize)], nil
	})
	return data
}

const (
	comparedSize = 256 << 10
	wordySize    = 16 << 10 // a text of this size has most of its folder's words
)

var errEnough = errors.New("the start has been read")

// A startWriter ends a copy once it has comparedSize bytes.
type startWriter []byte

func (s *startWriter) Write(p []byte) (int, error) {
	if *s = append(*s, p...); len(*s) >= comparedSize {
		return len(p), errEnough
	}
	return len(p), nil
}
