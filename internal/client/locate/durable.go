package locate

import (
	"context"
	"errors"
	"slices"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/transport"
)

var errKeepsVanishing = errors.New("files keep vanishing from the cache: check whether another program is deleting its folder")

// An addition is one call of [Batch.Add].
type addition struct {
	view     *view.View
	concepts []string
}

// noteLocal remembers a copy that the batch has counted as local.
func (b *Batch) noteLocal(c Copy) {
	if c.Source == probe.FromCache || c.Source == probe.FromNetwork {
		b.noteURL(c)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.local = append(b.local, c.Digest)
	}
}

func (b *Batch) noteURL(c Copy) {
	if c.url != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.urls = append(b.urls, *c.url)
	}
}

// MakeDurable follows a Run that has succeeded. It calls sync, and then checks that every
// object can still be found, since a cleaner or another process may have deleted some, or their aliases.
// It downloads those again, which the batch's progress does not count.
func (b *Batch) MakeDurable(ctx context.Context, class transport.Class, pause *PauseSwitch, sync func() error) error {
	l, repin := b.locator, b.repin
	for tries := 0; ; tries++ {
		needsPins := repin != nil && len(b.urls) > 0
		if needsPins { // a pin of a URL holds only the object that it stood for at the time
			defer l.cache.Hold(b.local...)()
		}
		if err := sync(); err != nil {
			return err
		}
		switch lost := b.hasLost(); {
		case !lost && needsPins:
			return errors.Join(repin(), sync())
		case !lost:
			return nil
		case tries == maxTries:
			return errKeepsVanishing
		}
		l.log.Warn("files vanished from the cache; downloading them again")
		defer l.cache.Hold(b.local...)() // so that no quota takes them a second time
		again := l.NewBatch(BatchOptions{WaitForNetwork: b.waitForNetwork})
		defer again.Close()
		for _, a := range b.added {
			again.Add(a.view, a.concepts)
		}
		if err := again.RunPausable(ctx, class, pause); err != nil {
			return err
		}
		b = again
	}
}

func (b *Batch) hasLost() bool {
	var pacer view.Pacer
	return slices.ContainsFunc(b.local, func(d cache.Digest) bool {
		pacer.Step()
		return !b.locator.cache.Has(d)
	}) || slices.ContainsFunc(b.urls, func(url retention.ID) bool {
		pacer.Step()
		_, known := b.locator.cache.DigestOf(url)
		return !known
	})
}

// Download runs a batch of concepts to its end, and makes it durable.
func (l *Locator) Download(ctx context.Context, class transport.Class, o BatchOptions, concepts []string, views ...*view.View) error {
	b, running := l.NewBatch(o), new(PauseSwitch)
	defer b.Close()
	for _, v := range views {
		b.Add(v, concepts)
	}
	if err := b.RunPausable(ctx, class, running); err != nil {
		return err
	}
	return b.MakeDurable(ctx, class, running, l.cache.Sync)
}
