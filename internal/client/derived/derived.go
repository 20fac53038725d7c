// Package derived keeps what decoders have worked out in the cache, so that a later launch reads
// it instead. It decides what is worth keeping and when to write it. The cache bounds it, evicts
// it first, and verifies it like any object.
package derived

import (
	"context"
	"crypto/sha256"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/workers"
)

const (
	// quietTime is how long no result must come before any is written. By then the level that they
	// belong to has been uploaded too, so its first load pays nothing.
	quietTime = 500 * time.Millisecond

	// closeTime is how long results are still written once the loader closes. It is less than the
	// loader waits for its goroutines.
	closeTime = 1500 * time.Millisecond
)

// Results is one loader's way to the results in its cache. It is safe for concurrent use.
type Results struct {
	Cache    *retention.Cache
	Quota    int64 // of the whole cache, or 0
	Pool     *workers.Pool
	Group    *workers.Group
	Volatile bool // nothing that is written would last

	mu      sync.Mutex // guards the fields below
	waiting map[Key]result
	bytes   int // of those
	added   time.Time
	writing bool // the goroutine runs
}

// A result waits to be written. Its bytes are shared with the decoder.
type result struct {
	data []byte
	sum  uint64
}

// A Key names a result.
type Key struct {
	Content cache.Digest
	Recipe  string
}

func (k Key) decoder() string { return librariesSum() + k.Recipe }

// librariesSum stands for the code that a decoder builds on, whose changes its recipe cannot know
// of. The architecture counts too, since some round floating-point arithmetic differently.
var librariesSum = sync.OnceValue(func() string {
	h := sha256.New()
	fmt.Fprintln(h, packFormat, runtime.Version(), runtime.GOARCH)
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, m := range build.Deps {
			fmt.Fprintln(h, m.Path, m.Version, m.Sum)
			if m = m.Replace; m != nil {
				fmt.Fprintln(h, m.Path, m.Version, m.Sum)
			}
		}
	}
	return cache.Digest(h.Sum(nil)).String()
})

// Get returns a result, if the cache has it intact.
func (r *Results) Get(key Key) (data []byte, ok bool) {
	packed, err := r.Cache.Derived(key.Content, key.decoder())
	if err != nil {
		return nil, false
	}
	return unpack(packed)
}

// Add has a result written later, if reading it will take well under the time that it took to
// make. One that the caller changes meanwhile is dropped.
func (r *Results) Add(key Key, data []byte, took time.Duration) {
	if r.Volatile || took < worthBase+time.Duration(len(data)>>10)*worthPerKiB || len(data) > maxWaiting {
		return
	}
	sum := checksum(data)
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.waiting[key]; known || r.bytes+len(data) > maxWaiting {
		return // the next launch has another chance
	}
	if r.waiting == nil {
		r.waiting = map[Key]result{}
	}
	r.waiting[key], r.bytes, r.added = result{data, sum}, r.bytes+len(data), time.Now()
	r.writing = r.writing || r.Group.Go(r.writeAll)
}

func checksum(data []byte) uint64 {
	h := xxhash.New()
	_, _ = pace.Write(h, data) // a hash never fails
	return h.Sum64()
}

// writeAll runs until no result waits.
func (r *Results) writeAll() {
	ctx, slot := r.Group.Context(), r.Pool.NewSlot(workers.Levels-1)
	closing := sync.OnceValue(time.Now)
	for ctx.Err() == nil || time.Since(closing()) < closeTime {
		key, next, wait, ok := r.next()
		if !ok {
			return
		}
		if wait > 0 && ctx.Err() == nil {
			sleep(ctx, min(wait, quietTime/10)) // and see whether memory has run short
			continue
		}
		_ = slot.Acquire(ctx) // once the loader closes, there is nobody to give way to
		packed := pack(next.data, func() { _ = slot.Yield(ctx) })
		unchanged := checksum(next.data) == next.sum
		slot.Release()
		if unchanged {
			_ = r.Cache.PutDerived(key.Content, key.decoder(), packed, maxStored, r.Quota) // without room, the next launch decodes again
		}
		r.mu.Lock()
		delete(r.waiting, key)
		r.bytes -= len(next.data)
		r.mu.Unlock()
	}
}

// next returns a result, and how long it should still wait. If there is none, the writing ends.
func (r *Results) next() (_ Key, _ result, wait time.Duration, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.bytes <= maxWaiting/2 {
		wait = quietTime - time.Since(r.added)
	}
	for key, next := range r.waiting {
		return key, next, wait, true
	}
	r.writing = false
	return Key{}, result{}, 0, false
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
