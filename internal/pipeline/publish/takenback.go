package publish

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
)

// A recall is content that a rollback, or the withdrawal of a rollout, took from a range.
type recall struct {
	MinVersion string         `json:"minVersion,omitempty"`
	Content    release.Digest `json:"content"` // see [destination.ContentDigest]
	By         uint64         `json:"by"`      // the release that took it back

	// Changes is what that release undid. It is empty for a release that was only passed over.
	Changes facts `json:"changes,omitempty"`
}

// isIn reports whether all that was taken back is there, whatever else has changed.
func (c recall) isIn(other content) bool {
	for name, value := range c.Changes {
		if other.facts[name] != value {
			return false
		}
	}
	return len(c.Changes) > 0 || other.digest == c.Content
}

// A recallFile holds the recalls of the releases that have been pruned from a channel's history.
type recallFile struct {
	Format  int      `json:"format"`
	Recalls []recall `json:"recalls"`
}

func recallPath(channel string) string { return destination.HistoryPath(channel, "taken-back.json") }

// checkTakenBack reports the ranges that bring back what a recall took, and returns those that have nothing else.
// Only a channel that has taken something back costs a read of an index.
func (r *review) checkTakenBack(ctx context.Context) (returning []release.Range, err error) {
	pruned, _, err := readRecalls(ctx, r.To, r.channel.Name)
	if errors.Is(err, destination.ErrBadRecord) {
		r.warn("cannot tell whether this content was rolled back: %v", err)
	} else if err != nil {
		return nil, err
	}
	recalls, err := findRecalls(ctx, r.files, r.history, 0)
	if err != nil {
		return nil, err
	}
	recalls = append(recalls, pruned...)
	for _, next := range r.result.After {
		if len(recalls) == 0 || holds(r.currentRanges(), next) {
			continue
		}
		gets, err := readContent(ctx, r.files, next.Object)
		if err != nil {
			return nil, err
		}
		c, err := r.lastRecall(ctx, recalls, next, gets)
		if err != nil {
			return nil, err
		}
		what := "this content"
		switch {
		case c.By == 0:
			continue
		case c.Content == gets.digest:
			returning = append(returning, next)
		default:
			what = "this version of " + inspect.ListNames(slices.Sorted(maps.Keys(c.Changes)))
		}
		r.found(RolledBack, fmt.Sprintf("%s had %s, and release %d of channel %q took it back", destination.DescribeRange(c.MinVersion), what, c.By, r.channel.Name),
			"A rollback changes neither your source nor other channels: fix the mistake there, and build again")
	}
	return returning, nil
}

// lastRecall returns the last recall, from any range, that some content would undo, unless its
// clients have had that again since. Without one it returns the zero value.
func (r *review) lastRecall(ctx context.Context, recalls []recall, clients release.Range, gets content) (last recall, _ error) {
	for _, c := range recalls {
		if c.By > last.By && c.isIn(gets) {
			if again, err := r.wasOutAgain(ctx, c, clients); err != nil {
				return recall{}, err
			} else if !again {
				last = c
			}
		}
	}
	return last, nil
}

func (r *review) wasOutAgain(ctx context.Context, c recall, clients release.Range) (bool, error) {
	read := map[release.Digest]bool{}
	for _, record := range r.history {
		for _, later := range destination.IndexesFor(record.Head, clients) {
			if record.Head.Sequence < c.By || read[later.SHA256] {
				continue
			}
			read[later.SHA256] = true
			if had, err := readContent(ctx, r.files, later); err == nil && c.isIn(had) {
				return true, nil
			} else if err != nil && !destination.IsLost(err) {
				return false, err
			}
		}
	}
	return false, nil
}

// findRecalls returns what was taken back of the releases in history[from:]. The newest is first.
func findRecalls(ctx context.Context, files destination.Reader, history []destination.Record, from int) (recalls []recall, err error) {
	for i := from; i < len(history); i++ {
		by := takenBackBy(history[:i], history[i].Head)
		for _, had := range history[i].Head.AllRanges() {
			if by == 0 || slices.ContainsFunc(history[:i], func(later destination.Record) bool { return holds(later.Head.AllRanges(), had) }) {
				continue
			}
			taken, err := readContent(ctx, files, had.Object)
			if err == nil {
				recalls = append(recalls, recall{MinVersion: had.MinVersion, Content: taken.digest, By: by})
				if after := history[i-1].Head; after.Sequence == by {
					recalls[len(recalls)-1].Changes, err = undoneBy(ctx, files, after, had, taken.facts)
				}
			}
			if err != nil && !destination.IsLost(err) {
				return nil, err
			}
		}
	}
	return recalls, nil
}

// undoneBy returns the facts of a range that its clients no longer get from a head.
func undoneBy(ctx context.Context, files destination.Reader, head *release.Head, had release.Range, taken facts) (facts, error) {
	restored, served := destination.IndexFor(head.Indexes, had)
	if !served {
		return nil, nil
	}
	sides, err := readFacts(ctx, files, restored)
	if err != nil {
		return nil, err
	}
	changes := facts{}
	for _, name := range taken.differences(sides[0]) {
		changes[name] = taken[name]
	}
	return changes, nil
}

// takenBackBy returns the sequence of the first of the later releases that withdrew a head's
// rollout or went back to before it, or zero.
func takenBackBy(later []destination.Record, head *release.Head) uint64 {
	for i, r := range slices.Backward(later) {
		withdrew := head.Rollout != nil && r.Head.Rollout == nil && destination.SameContent(r.Head.Indexes, head.Indexes)
		if i == len(later)-1 && (withdrew || r.Restores != 0) || r.Restores != 0 && r.Restores < head.Sequence {
			return r.Head.Sequence
		}
	}
	return 0
}

func readRecalls(ctx context.Context, s destination.ReadWriter, channel string) ([]recall, destination.Version, error) {
	data, version, err := s.Get(ctx, recallPath(channel))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", nil
	}
	if err != nil {
		return nil, "", err
	}
	var file recallFile
	if err = json.Unmarshal(data, &file); err == nil {
		err = release.CheckFormat("history", file.Format)
	}
	if err != nil {
		return nil, "", destination.BadRecord(s, recallPath(channel), err)
	}
	return file.Recalls, version, nil
}

// maxSavedChanges keeps a recallFile well within [destination.MaxSmallFile].
const maxSavedChanges = destination.MaxSmallFile / 2

// shortened drops the changes that do not fit, those of the first recalls first. Such a recall
// still matches its very content.
func shortened(recalls []recall) []recall {
	room := maxSavedChanges
	for i, c := range slices.Backward(recalls) {
		if text, _ := json.Marshal(c.Changes); len(text) <= room { // strings always encode
			room -= len(text)
		} else {
			recalls[i].Changes = nil
		}
	}
	return recalls
}

// saveRecalls keeps the recalls of history[from:], whose records and indexes are about to be deleted.
func saveRecalls(ctx context.Context, s destination.ReadWriter, channel string, history []destination.Record, from int) error {
	recalls, err := findRecalls(ctx, s, history, from)
	if err != nil || len(recalls) == 0 {
		return err
	}
	earlier, version, err := readRecalls(ctx, s, channel)
	if err != nil {
		return err
	}
	data, err := json.Marshal(recallFile{release.Format, shortened(append(earlier, recalls...))})
	if err != nil {
		return err
	}
	return s.Swap(ctx, recallPath(channel), data, version)
}
