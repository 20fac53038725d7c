package build

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/scan"
)

// A writer writes one release.
type writer struct {
	Options
	plan    *scan.Plan
	out     *output
	channel *destination.Channel
	result  *Result

	// largeMu is held while the patches and deltas of a large object are made. They take
	// most of a build's memory, which must not grow with the number of cores.
	largeMu sync.Mutex

	ranges []release.Range // of the release that this one follows
	before *release.Object // the index that this range's clients have; may be nil

	locked      []*lockedBundle // what has been taken out of the plan
	followsLock bool            // before has a locked bundle
}

func newWriter(p *scan.Plan, o Options, folder *destination.Folder, channel *destination.Channel) *writer {
	w := &writer{
		Options: o, plan: p, out: newOutput(folder, o), channel: channel, ranges: channel.Ranges(),
		result: &Result{Concepts: len(p.Index.Concepts), Warnings: slices.Clone(p.Problems)},
	}
	if o.Base != nil {
		w.ranges = o.Base.Head.Indexes // a range that only the folder has was dropped, rolled back or never published
	}
	if o.MinClientVersion != "" {
		w.result.MinVersion = destination.RangeName(strings.TrimSpace(o.MinClientVersion))
	} else if len(w.ranges) > 0 {
		w.result.MinVersion = w.ranges[len(w.ranges)-1].MinVersion
	}
	// A new range continues from the one that its clients were in.
	for i, r := range w.ranges {
		if i == 0 || release.CompareVersions(r.MinVersion, w.result.MinVersion) <= 0 {
			w.before = &w.ranges[i].Object
		}
	}
	return w
}

func (o Options) signers() destination.Signers {
	if o.Key == nil {
		return o.Signers
	}
	return append(destination.Signers{o.Key}, o.Signers...)
}

func (w *writer) write(ctx context.Context) (*Result, error) {
	planned := w.withLocked(w.withBudgets(fingerprint(w.plan.Index, w.result.MinVersion)))
	if w.channel.Holds(destination.Change{Ranges: w.ranges, Signers: w.signers()}) && w.out.intact(ctx, receiptKey(planned, w.ranges)) {
		w.result.Head = w.channel.Head
		return w.result, w.out.saveVerified()
	}
	leave, err := destination.MarkBusy(ctx, w.out.folder, destination.Writer)
	if err != nil {
		return nil, err
	}
	defer leave()

	object, err := w.writeRelease(ctx)
	if err == nil {
		err = w.checkBudgets(ctx, object)
	}
	if err != nil {
		return nil, err
	}
	exposed, err := w.findExposed(ctx, object)
	if err != nil {
		return nil, err
	}
	change := destination.Change{Signers: w.signers(), Action: "build"}
	change.Ranges = destination.MergeRanges(w.ranges, release.Range{MinVersion: w.result.MinVersion, Object: object})
	if w.Base != nil {
		change.ContinueFrom(w.Base.Head)
	}
	if change.Basis != nil {
		change.Basis.Exposes = exposed
	}
	if !w.channel.Holds(change) {
		if err := w.channel.CheckSigners(change.Signers); err != nil {
			return nil, err // before anything is flushed
		}
	}
	whole, err := w.keepOtherRanges(ctx, change.Ranges)
	if err != nil {
		return nil, err
	}
	if err := w.out.folder.Flush(ctx); err != nil {
		return nil, err
	}
	if w.result.Outcome, err = destination.WriteHead(ctx, w.out.folder, w.channel, change); err != nil {
		return nil, err
	}
	w.result.Files, w.result.Bytes = w.out.totals()
	if err := w.out.save(receiptKey(planned, change.Ranges), whole); err != nil {
		w.result.Warnings.Warn("", 0, "the next build will be slower: %v", err)
	}
	return w.result, nil
}

// writeRelease stages every file of the plan, and returns its index.
func (w *writer) writeRelease(ctx context.Context) (release.Object, error) {
	previous := new(release.Index)
	if w.before != nil {
		data, err := w.out.readObject(ctx, *w.before)
		if err == nil {
			previous, err = release.DecodeIndex(data)
		}
		if err != nil && w.Base != nil {
			return release.Object{}, fmt.Errorf("read the base's index: %w", err)
		}
		if err != nil {
			previous = new(release.Index) // the folder is damaged, so start afresh
		}
	}
	if w.packed != nil {
		w.packed.learn(previous)
	}
	x, err := w.writeObjects(ctx, previous)
	if err != nil {
		return release.Object{}, err
	}
	if x.Packs, err = w.writePacks(ctx, x, previous); err != nil {
		return release.Object{}, err
	}
	if w.out.sealer != nil {
		x.Sealed = w.out.sealer.namesOf(x)
	} else if x.Locks, err = w.writeLocked(ctx, previous); err != nil {
		return release.Object{}, err
	}
	data, err := x.Encode()
	if err != nil {
		return release.Object{}, err
	}
	if len(data) > release.MaxIndexSize {
		return release.Object{}, fmt.Errorf("the index takes %d bytes, above the limit of %d: split the content into several releases", len(data), release.MaxIndexSize)
	}
	if _, err := index.Parse(data); err != nil {
		return release.Object{}, fmt.Errorf("clients would refuse this release: %w", err)
	}
	return w.storeText(ctx, data, w.before)
}

// storeText stores an object that is read whole. before is the one that it replaces, or nil.
func (w *writer) storeText(ctx context.Context, data []byte, before *release.Object) (release.Object, error) {
	t := &task{object: release.Object{SHA256: release.Sum(data), Size: int64(len(data))}, data: data, isIndex: true}
	if before != nil {
		if before.SHA256 == t.object.SHA256 {
			t.object, t.published = *before, true
		} else {
			t.follow(*before)
		}
	}
	err := w.store(ctx, t)
	return t.object, err
}

// keepOtherRanges makes the folder hold the files of the ranges that this build
// leaves alone, and reports whether it could.
func (w *writer) keepOtherRanges(ctx context.Context, ranges []release.Range) (bool, error) {
	whole := true
	for i, r := range ranges {
		if i == destination.FindRange(ranges, w.result.MinVersion) {
			continue
		}
		err := w.out.obtainAll(ctx, r.Files())
		if err == nil {
			var files []release.File
			if files, err = destination.Files(ctx, w.out.folderOrBase(), ranges[i:i+1]); err == nil {
				err = w.out.obtainAll(ctx, files)
			}
		}
		if errors.Is(err, errLacking) || lacking(err) {
			whole = false
			w.result.Warnings.Warn("", 0, "the release for %s is incomplete (%v): build it again from its own source, or use --base",
				destination.DescribeRange(r.MinVersion), err)
		} else if err != nil {
			return false, err
		}
	}
	return whole, nil
}
