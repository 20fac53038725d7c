package download

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/transport"
)

// A fetcher has what every way of downloading needs. It is safe for concurrent use.
type fetcher struct {
	host  Host
	cache *retention.Cache
	group *workers.Group
	log   *slog.Logger

	quota, maxUnsized int64
	mirrors           int
	rangeOwner        retention.RangeOwner

	// decoders holds *zstd.Decoder values with no dictionary. Each fetcher has its own, as the
	// channel in a decoder must not pass from one testing/synctest bubble to another.
	decoders sync.Pool

	// cores is held for each slice of hashing or decompression, so that however
	// many downloads run, they leave the game a core.
	cores *semaphore.Weighted

	// windows bounds how many large objects are being decompressed, for memory's sake.
	windows *semaphore.Weighted

	assemblies atomic.Int32 // how many objects are being put together

	// revalidated maps each mutable object that this run has revalidated to its digest. A
	// request that was planned before that must not ask the host again.
	revalidated sync.Map
}

// open is the one place in which a stored file is read. r says which part, and how.
func (f *fetcher) open(ctx context.Context, file File, r transport.Request) (*fileStream, error) {
	r.URL, r.Size = file.URL, max(file.Size, 0)
	stream, err := f.host.Open(ctx, r)
	if err != nil {
		return nil, err
	}
	return &fileStream{stream, file.Cipher}, nil
}

// A fileStream gives a stored file's bytes, decrypted if it is a locked bundle's.
type fileStream struct {
	*transport.Stream
	cipher seal.Cipher
}

func (s *fileStream) Read(p []byte) (int, error) {
	n, err := s.Stream.Read(p)
	s.cipher.Apply(p[:n], s.Offset()-int64(n))
	return n, err
}

// onEachHost repeats a download that fails verification. The bad bytes may have been an earlier
// run's, or a passing fault's. So each mirror gets a turn, and then the first host another.
func (f *fetcher) onEachHost(o *Object, download func(skipHosts int) error) error {
	for skipHosts := 0; ; skipHosts++ {
		err := download(skipHosts)
		if !errors.Is(err, cache.ErrCorrupt) || errors.Is(err, cache.ErrMissing) || skipHosts > f.mirrors {
			return err
		}
		f.log.Warn("a download failed verification; trying again", "concept", o.Name)
	}
}

// compute runs one slice of CPU-heavy work.
func (f *fetcher) compute(ctx context.Context, class transport.Class, work func() error) error {
	if class != transport.Urgent {
		if err := f.cores.Acquire(ctx, 1); err != nil {
			return err
		}
		defer f.cores.Release(1)
	}
	return work()
}

// store runs put, which commits an object within a reservation, and calls done while the quota cannot evict the object.
func (f *fetcher) store(o *Object, put func(*retention.Reservation) Result, done func(Result)) {
	room := f.newReservation(o)
	release := room.Release
	if o.Borrow != nil {
		if giveBack := o.Borrow(); giveBack != nil {
			room, release = f.cache.NewReservation(0), giveBack
		}
	}
	if f.quota > 0 && !o.ID.Hashless {
		defer f.cache.Hold(o.digest())()
	}
	r := put(room)
	if f.quota > 0 && r.Err == nil {
		defer f.cache.HoldBriefly(r.Digest)()
	}
	release() // or the caller's next download would find the object counted twice, and evict more than it must
	done(r)
}

func (f *fetcher) newReservation(o *Object) *retention.Reservation {
	if o.AboveQuota {
		return f.cache.NewReservation(0)
	}
	return f.cache.NewReservation(f.quota)
}
