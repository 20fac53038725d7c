//go:build !js

package campaign

import (
	"io"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/loader"
)

// A value is what the model's decoders make.
type value struct {
	data     []byte
	child    loader.Handle[*value] // of the greeting, if the decoder loaded that
	hasChild bool
	ticks    int // that its finishing phase still needs
	releases atomic.Int32

	fits map[string]worlds // by concept, once the game has checked it
}

// A factory has a decoder of each sort, and remembers every value that they have made.
type factory struct {
	decoders []loader.Decoder[*value]

	mu   sync.Mutex
	made []*value
}

func newFactory() *factory {
	f := new(factory)
	decode := func(src *loader.Source) (*value, error) {
		data, err := io.ReadAll(src)
		if err != nil {
			return nil, err
		}
		v := &value{data: data, ticks: len(data) % 3, fits: map[string]worlds{}}
		f.mu.Lock()
		defer f.mu.Unlock()
		f.made = append(f.made, v)
		return v, nil
	}
	release := func(v *value) { v.releases.Add(1) }
	plain := loader.NewDecoder(loader.Phases[*value, *value]{Decode: decode, Release: release})
	finishing := loader.NewDecoder(loader.Phases[*value, *value]{
		Decode: decode, Release: release, Abandon: release,
		Finish: func(v *value, _ loader.Tick) (*value, bool, error) {
			v.ticks--
			return v, v.ticks < 0, nil
		},
	})
	nesting := loader.NewDecoder(loader.Phases[*value, *value]{Release: release, Decode: func(src *loader.Source) (*value, error) {
		child := loader.Load(src.Scope(), greeting, finishing)
		src.Retain()
		v, err := decode(src)
		if err == nil {
			v.child, v.hasChild = child, true
		}
		return v, err
	}})
	f.decoders = []loader.Decoder[*value]{plain, finishing, nesting}
	return f
}

// worldsOf returns those that a value fits, and fails the round if it is wrong or has been released.
func (r *round) worldsOf(concept string, v *value) worlds {
	if v.fits[concept] == 0 {
		v.fits[concept] = worldsOf(concept, v.data)
	}
	fit := v.fits[concept]
	if fit == 0 || v.releases.Load() > 0 {
		r.Fatalf("%s shows %.24q, which has been released %d times", concept, v.data, v.releases.Load())
	}
	if v.hasChild {
		child, ready := v.child.Get()
		if !ready {
			r.Fatalf("%s shows, but what its decoder loaded is %v", concept, v.child.State())
		}
		fit &= r.worldsOf(greeting, child)
	}
	return fit
}

func (f *factory) wantEachReleasedOnce(r *round, seen *tally) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, v := range f.made {
		if seen.add("values"); v.releases.Load() != 1 {
			r.Fatalf("%.24q was released %d times", v.data, v.releases.Load())
		}
	}
}
