package loader

import (
	"context"
	"errors"

	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/transport"
)

// An Offer is an update that the host has, for a game that asks its player first. See [Ask].
type Offer struct {
	Index IndexInfo

	// Bytes and Files are what this player would download: what has changed of the core, the kept
	// content and the automatic bundles. Bytes leaves out files whose size the index does not give.
	Bytes int64
	Files int

	l *Loader
}

// CheckForUpdate asks the host for its index, and returns the update to it, or nil if there is none.
// With [Ask] it downloads no asset. To measure a large file, it may download that file's chunk table.
func (l *Loader) CheckForUpdate(ctx context.Context) (*Offer, error) {
	pending, v, err := l.indexes.Check(ctx)
	if err != nil || v == nil {
		return nil, err
	}
	b := l.planUpdate(ctx, v, locate.BatchOptions{})
	defer b.Close()
	missing, err := b.Missing()
	if err = errors.Join(err, b.Err(), context.Cause(ctx)); err != nil {
		return nil, err
	}
	info, _ := describeIndex(pending, true)
	return &Offer{Index: info, Bytes: missing.Bytes - b.Progress().Bytes, Files: missing.Files, l: l}, nil
}

func (l *Loader) planUpdate(ctx context.Context, v *view.View, o locate.BatchOptions) *locate.Batch {
	b := l.locator.NewBatch(o)
	l.keeper.VisitUpdate(v.Published(), b.Add)
	b.MeasureReuse(ctx, transport.Normal)
	return b
}

// checkBriefly asks for the head again, since a player may take long to agree. Without the host, the download says so.
func (l *Loader) checkBriefly(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, refusalTime)
	defer cancel()
	_, _, _ = l.indexes.Check(ctx)
}

// Download agrees to the update, and returns at once. When the prefetch is done without an error, the
// offer's index is current. It fails if the host has replaced that index meanwhile. After a failure
// or a restart, the next offer is for what is still missing.
func (o *Offer) Download(options ...Option) *Prefetch {
	l := o.l
	return l.startPrefetch(options, func(ctx context.Context, p *Prefetch) (err error) {
		l.checkBriefly(ctx)
		var b *locate.Batch
		if v := l.indexes.PendingView(); v != nil && v.Digest.String() == o.Index.ID {
			defer l.indexes.Use(v)()
			b = l.planUpdate(ctx, l.indexes.WithRememberedKeys(v), locate.BatchOptions{Moved: p.moved, WaitForNetwork: p.waitForNetwork})
		} else {
			b = l.locator.NewBatch(locate.BatchOptions{})
		}
		p.stage.Store(&prefetchStage{Batch: b})
		p.moved()
		// An automatic bundle must not keep the update out for good, by failing or by holding its room.
		err = b.RunPausable(ctx, p.class, &p.pause)
		if b.Close(); ctx.Err() != nil || download.MayPass(err) {
			return errors.Join(err, l.indexes.Sync())
		}
		return l.indexes.Agree(ctx, o.Index.ID)
	})
}
