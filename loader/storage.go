package loader

import (
	"context"
	"errors"

	"github.com/satchel/satchel/internal/client/view"
)

// Usage is what the cache holds, for all the loaders that use it.
type Usage struct {
	Objects      int   `json:"objects"`      // distinct assets
	Bytes        int64 `json:"bytes"`        // their size
	KeptBytes    int64 `json:"keptBytes"`    // the part of Bytes that is kept or core
	IndexBytes   int64 `json:"indexBytes"`   // retained indexes
	PartialBytes int64 `json:"partialBytes"` // unfinished downloads
	DerivedBytes int64 `json:"derivedBytes"` // what decoders have made of assets
	FolderBytes  int64 `json:"folderBytes"`  // the copies that [Loader.Folder] has made
}

// usable fails if the call should not start.
func (l *Loader) usable(ctx context.Context) error {
	if l.isClosed() {
		return ErrClosed
	}
	return context.Cause(ctx)
}

// Usage measures the cache. The quota counts Bytes, IndexBytes, PartialBytes and DerivedBytes.
func (l *Loader) Usage(ctx context.Context) (Usage, error) {
	if err := l.usable(ctx); err != nil {
		return Usage{}, err
	}
	u, err := l.keeper.Usage()
	u.FolderBytes = l.files.Size()
	return Usage(u), err
}

// Kept returns what [Loader.Keep] has been given, in this run or an earlier one.
func (l *Loader) Kept(ctx context.Context) (Content, error) {
	if err := l.usable(ctx); err != nil {
		return Content{}, err
	}
	kept := l.keeper.Kept()
	return Content{Concepts: kept.Concepts, Bundles: kept.Bundles, All: kept.All}, nil
}

// Unkeep undoes a [Loader.Keep] of the same names; [Everything] undoes all of them. The
// content stays cached.
func (l *Loader) Unkeep(ctx context.Context, c Content) error {
	if err := l.usable(ctx); err != nil {
		return err
	}
	l.indexes.LocalView() // what stays is worked out from the indexes
	return l.keeper.Unkeep(c.selection())
}

// Remove unkeeps content and deletes all its variants, versions and copies from the cache, and returns
// the bytes freed. It spares dependencies, and objects that are open, core, or kept
// under another name.
func (l *Loader) Remove(ctx context.Context, c Content) (freed int64, err error) {
	from, concepts, err := l.toRemove(ctx, c)
	if err != nil {
		return 0, err
	}
	return l.unkeepAndDelete(ctx, c, func() (int64, error) {
		freed, err := l.keeper.Remove(from, concepts)
		return freed + l.files.Remove(ctx, concepts), err
	})
}

// A Footprint is what some content takes in the cache.
type Footprint struct {
	Bytes int64 `json:"bytes"` // of all its variants, versions and copies, without its dependencies
	Freed int64 `json:"freed"` // the part of Bytes that [Loader.Remove] would free
}

// Footprint measures content for a storage screen. It deletes none of it.
func (l *Loader) Footprint(ctx context.Context, c Content) (f Footprint, _ error) {
	from, concepts, err := l.toRemove(ctx, c)
	if err != nil {
		return f, err
	}
	copies, unusedCopies := l.files.Footprint(ctx, concepts)
	f.Bytes, f.Freed, err = l.keeper.Footprint(from, concepts, c.selection())
	return Footprint{f.Bytes + copies, f.Freed + unusedCopies}, err
}

func (l *Loader) toRemove(ctx context.Context, c Content) (from *view.Snapshot, concepts []string, _ error) {
	v, err := l.viewFor(ctx, c, nil)
	if err != nil {
		return nil, nil, err
	}
	v = l.indexes.WithRememberedKeys(v) // a game that has lost the key can still free the room
	// What the index has dropped may still be kept. Any other unknown name is a mistake.
	if mistakes := c.selection().Minus(l.keeper.Kept()); v.Lacks(mistakes) {
		_, err := v.Expand(mistakes)
		return nil, nil, err
	}
	known := v.Known(c.selection())
	concepts, _ = v.Expand(view.Selection{Bundles: known.Bundles, All: known.All}) // the names are known
	return v.Snapshot, append(concepts, known.Concepts...), nil
}

// unkeepAndDelete deletes first if the disk is too full even to record the unkeeping.
func (l *Loader) unkeepAndDelete(ctx context.Context, c Content, sweep func() (int64, error)) (freed int64, err error) {
	err = l.Unkeep(ctx, c)
	if errors.Is(err, ErrDiskFull) {
		freed, _ = sweep() // if that has not helped, Unkeep says so
		err = l.Unkeep(ctx, c)
	}
	if err != nil {
		return freed, err
	}
	more, err := sweep()
	return freed + more, err
}

// Collect deletes what the cache has no more use for, and returns the bytes freed. A loader does
// that by itself after an update; Collect also shrinks the cache's files at once. What stays is what
// a retained index names, and the version from which each changed asset will be patched.
func (l *Loader) Collect(ctx context.Context) (freed int64, err error) {
	if err := l.usable(ctx); err != nil {
		return 0, err
	}
	l.indexes.LocalView()
	l.saveIndexes()
	return l.keeper.Collect()
}

// saveIndexes comes before a sweep, which learns from the cache's records which indexes are retained.
func (l *Loader) saveIndexes() {
	if err := l.indexes.Sync(); err != nil {
		l.log.Warn("the index could not be saved", "error", err)
	}
}

// Clear unkeeps everything, deletes every asset that is neither open nor kept by another running
// loader, and returns the bytes freed. The indexes stay, so the loader works on.
func (l *Loader) Clear(ctx context.Context) (freed int64, err error) {
	return l.unkeepAndDelete(ctx, Everything(), func() (int64, error) {
		l.saveIndexes()
		freed, err := l.keeper.Clear()
		return freed + l.files.Sweep(0), err
	})
}
