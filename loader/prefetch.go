package loader

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/handles"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// A Prefetch is a download of content into the cache. None of its methods blocks but Wait.
type Prefetch struct {
	l              *Loader
	class          transport.Class
	waitForNetwork bool
	cancel         context.CancelCauseFunc
	stage          atomic.Pointer[prefetchStage] // once it has been planned
	pause          locate.PauseSwitch
	noIndex        atomic.Bool // it waits for the network to bring one
	done           chan struct{}
	err            error // set before done is closed

	report     handles.Task
	mu         sync.Mutex // guards the callbacks
	onProgress []func(Progress)
	onDone     []func(error)
}

// A prefetchStage is a prefetch's download from one index.
type prefetchStage struct {
	*locate.Batch
	before Progress // what had arrived from earlier ones, whose other objects had left the host
}

// Prefetch starts to download content, and returns at once. An asset that fails does
// not stop the others. When the prefetch is done, what arrived is durable.
func (l *Loader) Prefetch(c Content, options ...Option) *Prefetch {
	return l.prefetch(c, false, options)
}

// Keep is like [Loader.Prefetch], and also keeps the content playable offline until
// [Loader.Unkeep]: the quota never evicts it, and a newer index becomes current only
// once its form of the content has arrived. This lasts across runs, and across a
// prefetch that is cancelled or fails: the rest then arrives in the background.
func (l *Loader) Keep(c Content, options ...Option) *Prefetch { return l.prefetch(c, true, options) }

func (l *Loader) prefetch(c Content, keep bool, options []Option) *Prefetch {
	names, v := c.selection(), l.indexes.TryView()
	c.Concepts, c.Bundles = names.Concepts, names.Bundles
	return l.startPrefetch(options, func(ctx context.Context, p *Prefetch) (err error) {
		if v != nil && v.Lacks(names) {
			v = nil
		}
		if keep {
			end := l.keeper.BeginPrefetch(names)
			defer func() { end(err == nil) }()
		}
		return p.run(ctx, c, v, keep)
	})
}

// startPrefetch returns a prefetch that ends with the result of run.
func (l *Loader) startPrefetch(options []Option, run func(context.Context, *Prefetch) error) *Prefetch {
	r := newRequest(Normal, options)
	p := &Prefetch{l: l, class: r.priority.class(), waitForNetwork: r.waitForNetwork, done: make(chan struct{})}
	if p.class == transport.Normal {
		p.class = transport.Bulk
	}
	p.report.Run = p.runCallbacks
	ctx, leave := l.group.Context(), func() {}
	if r.slot != "" {
		ctx, leave = l.latest.enter(ctx, r.slot)
	}
	ctx, p.cancel = context.WithCancelCause(ctx)
	finish := func(err error) {
		p.cancel(nil)
		leave()
		p.err = err
		close(p.done)
		p.moved()
	}
	if !l.group.Go(func() { finish(run(ctx, p)) }) {
		finish(ErrClosed)
	}
	return p
}

func (p *Prefetch) run(ctx context.Context, c Content, current *view.View, keep bool) error {
	l := p.l
	v, err := l.viewFor(ctx, c, current)
	if err != nil && keep && !l.isClosed() { // it arrives once there is an index
		l.indexes.LocalView()
		err = errors.Join(err, l.keeper.Keep(c.selection()), l.cache.Sync())
	}
	if p.waitForNetwork && download.MayPass(err) {
		v, err = p.awaitIndex(ctx, c)
	}
	if err != nil {
		return err
	}
	for {
		err := p.download(ctx, c, v, keep)
		gone := p.stage.Load().Gone()
		if gone == nil || ctx.Err() != nil {
			return err
		}
		if v = l.afterPrune(ctx, c, v, gone); v == nil {
			return err
		}
	}
}

// download brings content as one index has it.
func (p *Prefetch) download(ctx context.Context, c Content, v *view.View, keep bool) error {
	l, isFirst := p.l, p.stage.Load() == nil
	defer l.indexes.Use(v)()
	concepts, err := v.Expand(c.selection())
	views, options := []*view.View{v}, locate.BatchOptions{Moved: p.moved, WaitForNetwork: p.waitForNetwork}
	if keep {
		v = v.Published()                                             // it must stay playable without the mods
		err = errors.Join(err, l.keeper.Keep(v.Known(c.selection()))) // a misspelt name is not kept for good
		views, options.Repin = v.Upcoming(), l.keeper.Protect
	}
	b := l.locator.NewBatch(options)
	defer b.Close()
	b.Fail(err)
	for _, v := range views {
		b.Add(v, concepts)
	}
	// What is kept must be playable with the current index, which may not be v's any longer.
	if now := l.indexes.TryView().Published(); keep && isFirst && now != nil && now.Snapshot != v.Snapshot {
		concepts, _ := now.Expand(c.selection()) // what it does not have is not required of it
		for _, v := range now.Upcoming() {
			b.Add(v, concepts)
		}
	}
	b.MeasureReuse(ctx, p.class)
	p.stage.Store(&prefetchStage{b, p.Progress()})
	p.moved()
	err = b.RunPausable(ctx, p.class, &p.pause)
	if keep && ctx.Err() == nil {
		err = errors.Join(err, l.keeper.Complete(ctx, v, c.selection(), p.class))
	}
	if err == nil {
		return b.MakeDurable(ctx, p.class, &p.pause, l.indexes.Sync)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return errors.Join(err, l.indexes.Sync())
}

// awaitIndex waits for the first index, which the loader keeps trying to fetch.
func (p *Prefetch) awaitIndex(ctx context.Context, c Content) (*view.View, error) {
	p.noIndex.Store(true)
	defer p.noIndex.Store(false)
	p.moved()
	v, err := p.l.indexes.AwaitView(ctx)
	if err != nil {
		return nil, err
	}
	return p.l.viewFor(ctx, c, v)
}

// Progress is how far a prefetch has come. It counts distinct objects that had to be
// downloaded, and their bytes as they travel. What has arrived never goes down. The totals
// change if a download must take a longer way, if a stream brings some of the bytes, or if
// the objects have left the host and the prefetch goes on with a newer index.
type Progress struct {
	// Planned reports that the totals are known. Until then all counts are zero.
	Planned bool `json:"planned"`

	// Sized reports that the index gives every size. If not, TotalBytes is zero.
	Sized bool `json:"sized"`

	Bytes      int64 `json:"bytes"`
	TotalBytes int64 `json:"totalBytes"`
	Files      int   `json:"files"`
	TotalFiles int   `json:"totalFiles"`
	Failed     int   `json:"failed"` // of TotalFiles, and not among Files
	Cached     int   `json:"cached"` // objects that were local, and are not among TotalFiles

	// Unchanged counts those of Files for which the host was asked and the local copy
	// stayed: it was up to date, or the host had nothing better, or was slow or down.
	Unchanged int `json:"unchanged"`

	// Waiting reports that a prefetch with [WaitForNetwork] cannot reach the host.
	Waiting bool `json:"waiting,omitempty"`

	Paused bool `json:"paused"`
	Done   bool `json:"done"`
}

// Fraction returns the share that has arrived, from 0 to 1: of the bytes, or of the
// files if sizes are unknown.
func (p Progress) Fraction() float64 {
	switch {
	case !p.Planned:
		return 0
	case p.TotalBytes > 0:
		return float64(p.Bytes) / float64(p.TotalBytes)
	case p.TotalFiles > 0:
		return float64(p.Files) / float64(p.TotalFiles)
	}
	return 1
}

// Progress returns the counts. It neither locks nor allocates.
func (p *Prefetch) Progress() Progress {
	progress := Progress{Done: p.isDone(), Paused: p.pause.IsPaused(), Waiting: p.noIndex.Load()}
	if b := p.stage.Load(); b != nil {
		done, totals := b.Progress(), b.Totals() // in this order, so that Bytes is never above TotalBytes
		progress.Planned, progress.Sized, progress.Waiting = true, totals.Unsized == 0, done.Waiting
		progress.Files, progress.TotalFiles = b.before.Files+done.Files, b.before.Files+totals.Files
		progress.Bytes, progress.Cached = b.before.Bytes+done.Bytes, max(b.before.Cached, totals.Present-b.before.Files)
		progress.Failed, progress.Unchanged = done.Failed, b.before.Unchanged+done.Unchanged
		if progress.Done { // until then, a newer index may have them
			progress.Failed += done.Gone
		}
		if progress.Sized {
			progress.TotalBytes = b.before.Bytes + totals.Bytes
		}
	}
	return progress
}

func (p *Prefetch) isDone() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Done returns a channel that is closed when the prefetch has ended.
func (p *Prefetch) Done() <-chan struct{} { return p.done }

// Err returns nil until the prefetch has ended, and then every failure, joined.
func (p *Prefetch) Err() error {
	if !p.isDone() {
		return nil
	}
	return p.err
}

// Wait returns [Prefetch.Err] once the prefetch has ended. If ctx ends first it returns
// that error, and the prefetch goes on.
func (p *Prefetch) Wait(ctx context.Context) error {
	defer workers.ReleaseSlot(ctx)()
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Pause stops the downloads that nothing else wants, and keeps what they have brought.
// An update wants what is kept: [Loader.PauseBackground] stops that too.
func (p *Prefetch) Pause() { p.pause.SetPaused(true) }

// Resume undoes Pause.
func (p *Prefetch) Resume() { p.pause.SetPaused(false) }

// Cancel ends the prefetch with [context.Canceled]. What has arrived stays cached.
func (p *Prefetch) Cancel() { p.cancel(context.Canceled) }

// OnProgress has [Loader.Update] call f when the counts have changed, and at the end.
func (p *Prefetch) OnProgress(f func(Progress)) {
	p.mu.Lock()
	p.onProgress = append(p.onProgress, f)
	p.mu.Unlock()
	p.moved()
}

// OnDone has [Loader.Update] call f once, when the prefetch has ended.
func (p *Prefetch) OnDone(f func(error)) {
	p.mu.Lock()
	p.onDone = append(p.onDone, f)
	p.mu.Unlock()
	p.moved()
}

func (p *Prefetch) moved() {
	p.mu.Lock()
	due := len(p.onProgress) > 0 || len(p.onDone) > 0 && p.isDone()
	p.mu.Unlock()
	if due {
		p.l.handles.Post(&p.report, transport.Normal)
	}
}

func (p *Prefetch) runCallbacks(*handles.Tick) bool {
	progress := p.Progress()
	p.mu.Lock()
	onProgress, onDone := p.onProgress, p.onDone
	if progress.Done {
		p.onProgress, p.onDone = nil, nil
	}
	p.mu.Unlock()
	for _, f := range onProgress {
		f(progress)
	}
	if progress.Done {
		for _, f := range onDone {
			f(p.err)
		}
	}
	return false
}
