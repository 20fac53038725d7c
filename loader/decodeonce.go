package loader

import (
	"crypto/sha256"
	"fmt"
	"io"
	"runtime"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/derived"
)

// DecodeOnce returns what decode returns, and keeps that in the cache if reading it is quicker.
// Later loads of the same content, also in later launches, then get it without a call of decode.
//
// recipe names the decoder, its version and every setting that affects the result, as in
// "mygame/navmesh v3 cell=16". Change it when you change the decoder. A new version of Go or of a
// module that the game depends on also counts as a change.
//
// The result must not be modified. Nothing is kept for a decoder that has called [Source.Concept]
// or [Source.Scope] by the time that decode returns, since it may depend on more than the content.
func (s *Source) DecodeOnce(recipe string, decode func() ([]byte, error)) ([]byte, error) {
	l := s.src.Owner().(*Loader)
	content, err := s.digest(l)
	if err != nil || !s.src.KnowsOnlyContent() {
		return decode() // which meets the same error
	}
	key := derived.Key{Content: content, Recipe: fmt.Sprint(s.Scale(), " ", recipe)}
	if data, ok := s.stored(l, key); ok {
		return data, nil
	}
	start := time.Now()
	data, err := decode()
	if err == nil && s.src.KnowsOnlyContent() {
		l.derived.Add(key, data, time.Since(start))
	}
	return data, err
}

// digest returns the content's SHA-256. Only the cache vouches for one: a file elsewhere may be
// known by its name alone, or have been edited.
func (s *Source) digest(l *Loader) (cache.Digest, error) {
	if d := s.src.Digest(); l.cache.Has(d) {
		return d, nil
	}
	h := sha256.New()
	_, err := io.CopyBuffer(h, io.NewSectionReader(s, 0, s.Size()), make([]byte, min(s.Size()+1, 32<<10)))
	return cache.Digest(h.Sum(nil)), err
}

func (s *Source) stored(l *Loader, key derived.Key) ([]byte, bool) {
	if runtime.GOOS == "js" { // the next decoder can work while this one waits for the browser
		defer s.src.ReleaseSlot()()
	}
	return l.derived.Get(key)
}
