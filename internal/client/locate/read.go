package locate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/embedded"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/transport"
)

// maxTries bounds how often one call downloads an object that is gone or damaged
// again by the time that it is read.
const maxTries = 3

// Access says how a call may get what is not local.
type Access struct {
	Class      transport.Class
	CachedOnly bool
}

// Read returns a concept's content.
func (l *Locator) Read(ctx context.Context, v *view.View, concept string, a Access) ([]byte, error) {
	data, _, err := access(ctx, l, v, concept, a, (*Locator).readCopy)
	return data, err
}

// A copyReader gives a copy's content as a T, and its size. If the copy has gone or is
// damaged, the error matches [cache.ErrMissing].
type copyReader[T any] func(*Locator, Copy) (T, int64, error)

// access reads a concept's copy. It also requests the concept's dependencies, without waiting for them.
func access[T any](ctx context.Context, l *Locator, v *view.View, concept string, a Access, read copyReader[T]) (content T, c Copy, damage error) {
	variant, err := v.Resolver.Resolve(concept)
	if err == nil && !a.CachedOnly && len(variant.Needs()) > 0 {
		l.requestNeeds(v, variant, a.Class)
	}
	// Every cache hit takes this path, which asks the store once and plans nothing.
	if err == nil && !v.Overrides.Has(concept) {
		digest, known := variant.Digest()
		if !known {
			digest, known = v.KnownDigest(concept)
		}
		if known {
			c = Copy{Digest: digest, Source: probe.FromCache}
			content, c.Size, err = read(l, c)
			if err == nil {
				l.ahead.NoteHit(concept, digest)
				return content, l.serve(ctx, v, concept, c), nil
			}
			if errors.Is(err, cache.ErrCorrupt) {
				damage = l.noteDamage(concept, err)
			}
		}
	}
	return getAndRead(ctx, l, v, concept, a, read, damage)
}

// getAndRead gets a copy and reads it, and starts again if the copy proves damaged. damage
// is what an earlier read met, or nil.
func getAndRead[T any](ctx context.Context, l *Locator, v *view.View, concept string, a Access, read copyReader[T], damage error) (none T, _ Copy, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var requests *download.RequestSet
	if !a.CachedOnly {
		requests = l.NewRequestSet(a.Class)
		defer requests.Cancel()
	}
	download := l.downloadAndReadAhead
	if a.Class == transport.Background { // nobody is in a hurry
		download = l.download
	}
	for range maxTries {
		c, err := l.get(ctx, v, concept, requests, download)
		c, err = l.report(ctx, v, concept, c, err)
		if err != nil && damage != nil {
			err = errors.Join(err, damage)
		}
		if err != nil {
			return none, c, err
		}
		content, _, err := read(l, c)
		if !errors.Is(err, cache.ErrMissing) {
			return content, c, err
		}
		damage = l.noteDamage(concept, err)
	}
	return none, Copy{}, damage
}

// downloadAndReadAhead is the [downloader] of a blocking read.
func (l *Locator) downloadAndReadAhead(ctx context.Context, p *plan, requests *download.RequestSet) (c Copy, err error) {
	if best := p.candidates[0]; p.isForeseeable() {
		done := l.ahead.NoteMiss(ctx, p.view, best.variant.Concept(), cache.Digest(best.id.Key), best.variant.Delivery().Size, best.variant.Size())
		defer func() { done(cmp.Or(err, c.Reason)) }()
	}
	return l.download(ctx, p, requests)
}

func (l *Locator) describeIfMissing(v *view.View, concept string) *download.Object {
	if p, err := l.plan(v, concept); err == nil && p.isForeseeable() {
		return l.describe(p, p.candidates[0])
	}
	return nil
}

func (l *Locator) noteDamage(concept string, err error) error {
	l.log.Warn("a cached object is damaged", "concept", concept, "error", err)
	return fmt.Errorf("the cached copy was unusable: %w", err)
}

// openCopy is the [copyReader] that leaves the content in storage.
func (l *Locator) openCopy(c Copy) (o cache.Object, size int64, err error) {
	if c.files != nil {
		o, err = c.files.Open(embedded.File{Name: c.name, Size: c.Size})
	} else {
		o, err = l.cache.Open(c.Digest)
	}
	if err != nil {
		return nil, 0, err
	}
	return o, o.Size(), nil
}

// readCopy is the [copyReader] that brings the content into memory.
func (l *Locator) readCopy(c Copy) (data []byte, size int64, err error) {
	if c.files == nil {
		data, err = l.cache.ReadAll(c.Digest)
		return data, int64(len(data)), err
	}
	o, size, err := l.openCopy(c)
	if err != nil {
		return nil, 0, err
	}
	defer o.Close()
	data, err = o.Bytes()
	return data, size, err
}

// requestNeeds downloads a concept's dependencies in the background, once for each view.
func (l *Locator) requestNeeds(v *view.View, variant index.Variant, class transport.Class) {
	already := v.MarkNeedsRequested(variant.Concept(), true)
	if already {
		return
	}
	l.group.Go(func() {
		b := l.NewBatch(BatchOptions{})
		defer b.Close()
		b.Add(v, variant.Needs())
		if err := b.RunPausable(l.group.Context(), max(class, transport.Normal), new(PauseSwitch)); err != nil {
			l.log.Info("dependencies did not arrive", "concept", variant.Concept(), "error", err)
			v.MarkNeedsRequested(variant.Concept(), false)
		}
	})
}

// ReadIndex returns the text of the index that a head names, or of a locked bundle's part, from the cache or the host.
func (l *Locator) ReadIndex(ctx context.Context, o release.Object, base view.Base, class transport.Class, sealed ...seal.Files) ([]byte, error) {
	digest, at := cache.Digest(o.SHA256), site{base, sealed}
	defer l.cache.Hold(digest)()
	if text, err := l.cache.ReadAll(digest); err == nil {
		return text, nil
	}
	object := &download.Object{
		ID: retention.ByDigest(digest), Name: "(index)", Size: o.Size, AboveQuota: true, File: at.file(o.File()), Compressed: o.Compressed(),
	}
	l.offerPatches(object, at, o)
	if err := l.Fetch(ctx, object, class); err != nil {
		return nil, err
	}
	return l.cache.ReadAll(digest)
}
