package publish

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// PruneOptions says which releases a destination retains.
type PruneOptions struct {
	// Keep is how many releases of each channel stay. The current one always does.
	Keep int

	// Grace spares files younger than this, and releases that were current more
	// recently, which running games may still be using.
	Grace time.Duration

	// Pinned lists the ranges of games that never leave their index.
	Pinned []release.Range

	// Confirm is shown what would go, and decides whether it does.
	Confirm func(*Garbage) bool
}

// Garbage is what no retained release names.
type Garbage struct {
	Files    []release.File
	Releases []*release.Head // which leave the history
	Retained int             // releases
	Spared   int             // files that only their age keeps

	channels []channelPlan
}

// A channelPlan is a channel's history, the newest first, and how much of it stays.
type channelPlan struct {
	name     string
	history  []destination.Record
	retained int
}

// Prune finds a destination's garbage, and deletes it if o.Confirm agrees. It deletes
// nothing unless it could read every retained index, and never a foreign file.
func Prune(ctx context.Context, s destination.ReadWriter, o PruneOptions) (garbage *Garbage, deleted bool, err error) {
	named := destination.NewFileSet()
	shown, err := findGarbage(ctx, s, o, named)
	if err != nil || !o.Confirm(shown) {
		return shown, false, err
	}
	done, err := destination.MarkBusy(ctx, s, destination.Pruner)
	if err != nil {
		return nil, false, err
	}
	defer done()

	// A release may have come out since, and only now can no other begin.
	if garbage, err = findGarbage(ctx, s, o, named); err != nil {
		return nil, false, err
	}
	agreed := shown.paths()
	for _, path := range garbage.paths() {
		if _, ok := slices.BinarySearch(agreed, path); !ok {
			return nil, false, fmt.Errorf("%s changed while the list was shown, so nothing was deleted: run this again", s)
		}
	}
	for _, c := range garbage.channels {
		if err := saveRecalls(ctx, s, c.name, c.history, c.retained); err != nil {
			return nil, false, err
		}
	}
	// Records go first, so that the history never offers a release with holes.
	for _, head := range garbage.Releases {
		if err := s.Delete(ctx, destination.RecordPath(head.Channel, head.Sequence)); err != nil {
			return nil, false, err
		}
	}
	err = parallel.Each(ctx, transfers, garbage.Files, func(ctx context.Context, f release.File) error { return s.Delete(ctx, f.Path) })
	return garbage, err == nil, err
}

func (g *Garbage) paths() []string {
	var paths []string
	for _, head := range g.Releases {
		paths = append(paths, destination.RecordPath(head.Channel, head.Sequence))
	}
	for _, f := range g.Files {
		paths = append(paths, f.Path)
	}
	slices.Sort(paths)
	return paths
}

// findGarbage adds the files of the retained releases to named, and spares all that is in it.
func findGarbage(ctx context.Context, s destination.ReadWriter, o PruneOptions, named *destination.FileSet) (*Garbage, error) {
	// Files are listed before heads are read, so that none is newer than they are.
	present, err := destination.Inventory(ctx, s)
	if err != nil {
		return nil, err
	}
	channels, err := destination.Channels(ctx, s)
	if err != nil {
		return nil, err
	}
	if len(channels) == 0 {
		return nil, fmt.Errorf("%s holds no release: check the path", s)
	}
	g, retained, now := new(Garbage), slices.Clone(o.Pinned), time.Now()
	for _, name := range channels {
		channel, err := destination.ReadChannel(ctx, s, name)
		if err != nil {
			return nil, err
		}
		history, err := destination.History(ctx, s, channel)
		if err != nil {
			return nil, err
		}
		if channel.Head != nil {
			retained = append(retained, channel.Head.AllRanges()...)
		}
		count := o.countRetained(history, now)
		g.Retained, g.channels = g.Retained+count, append(g.channels, channelPlan{name, history, count})
		for _, r := range history[:count] {
			retained = append(retained, r.Head.AllRanges()...)
		}
		for _, r := range history[count:] {
			expired := *r.Head
			expired.Channel = name // where its record is, even if the head was copied
			g.Releases = append(g.Releases, &expired)
		}
	}
	if err := named.Add(ctx, s, retained); err != nil {
		return nil, fmt.Errorf("cannot tell what a retained release needs, so nothing was deleted: %w", err)
	}
	for _, e := range present {
		switch {
		case named.Has(e.Path):
		case o.withinGrace(e.Modified, now) && !release.Incredible(e.Modified, now):
			g.Spared++
		default:
			g.Files = append(g.Files, e.File)
		}
	}
	slices.SortFunc(g.Files, func(a, b release.File) int { return cmp.Compare(a.Path, b.Path) })
	return g, nil
}

// countRetained returns how many of the newest releases stay. A release ended no later than any
// newer one was written. That goes by the destination's clock, since a head's date may be wrong.
func (o PruneOptions) countRetained(history []destination.Record, now time.Time) int {
	ended := now
	for i, r := range history {
		if i >= max(o.Keep, 1) && !o.withinGrace(ended, now) {
			return i
		}
		if !r.Written.IsZero() && r.Written.Before(ended) {
			ended = r.Written
		}
	}
	return len(history)
}

func (o PruneOptions) withinGrace(t, now time.Time) bool { return o.Grace > 0 && now.Sub(t) < o.Grace }
