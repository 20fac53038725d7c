package locate

import (
	"context"
	"errors"
	"slices"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/probe"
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
		b.mu.Lock()
		defer b.mu.Unlock()
		b.local = append(b.local, c.Digest)
	}
}

// MakeDurable follows a Run that has succeeded. It calls sync, and then checks that
// every object is still there, since a cleaner or another process may have deleted some.
// It downloads those again, which the batch's progress does not count.
func (b *Batch) MakeDurable(ctx context.Context, class transport.Class, pause *PauseSwitch, sync func() error) error {
	l := b.locator
	for tries := 0; ; tries++ {
		if err := sync(); err != nil {
			return err
		}
		var pacer view.Pacer
		lost := slices.ContainsFunc(b.local, func(d cache.Digest) bool {
			pacer.Step()
			return !l.cache.Has(d)
		})
		if !lost {
			return nil
		} else if tries == maxTries {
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
