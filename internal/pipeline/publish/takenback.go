package publish

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// A recall is content that a rollback, or the withdrawal of a rollout, took from a range.
type recall struct {
	MinVersion string         `json:"minVersion,omitempty"`
	Content    release.Digest `json:"content"` // see contentDigest
	By         uint64         `json:"by"`      // the release that took it back
}

// A recallFile holds the recalls of the releases that have been pruned from a channel's history.
type recallFile struct {
	Format  int      `json:"format"`
	Recalls []recall `json:"recalls"`
}

func recallPath(channel string) string { return destination.HistoryPath(channel, "taken-back.json") }

// checkTakenBack reports and returns the ranges whose content last left the channel by a recall.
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
	for _, next := range r.result.After {
		by, err := r.recalledBy(ctx, slices.Concat(recalls, pruned), next)
		if err != nil {
			return nil, err
		}
		if by != 0 {
			returning = append(returning, next)
			r.found(RolledBack, fmt.Sprintf("%s had this content, and release %d of channel %q took it back", destination.DescribeRange(next.MinVersion), by, r.channel.Name),
				"A rollback changes neither your source nor other channels: fix the mistake there, and build again")
		}
	}
	return returning, nil
}

// recalledBy returns the last release that took back a range's content, or zero if none did or
// the content has been out again since.
func (r *review) recalledBy(ctx context.Context, recalls []recall, next release.Range) (by uint64, err error) {
	recalls = slices.DeleteFunc(recalls, func(c recall) bool { return release.CompareVersions(c.MinVersion, next.MinVersion) != 0 })
	if len(recalls) == 0 || holds(r.currentRanges(), next) {
		return 0, nil
	}
	content, err := contentDigest(ctx, r.files, next.Object)
	if err != nil {
		return 0, err
	}
	for _, c := range recalls {
		if c.Content == content {
			by = max(by, c.By)
		}
	}
	read := map[release.Digest]bool{}
	for _, record := range r.history {
		for _, later := range record.Head.AllRanges() {
			if by == 0 || record.Head.Sequence < by || later.MinVersion != next.MinVersion || read[later.SHA256] {
				continue
			}
			read[later.SHA256] = true
			if other, err := contentDigest(ctx, r.files, later.Object); other == content || err != nil && !destination.IsLost(err) {
				return 0, err
			}
		}
	}
	return by, nil
}

// findRecalls returns what was taken back of the releases in history[from:]. The newest is first.
func findRecalls(ctx context.Context, files destination.Reader, history []destination.Record, from int) (recalls []recall, err error) {
	for i := from; i < len(history); i++ {
		by := takenBackBy(history[:i], history[i].Head)
		for _, had := range history[i].Head.AllRanges() {
			if by == 0 || slices.ContainsFunc(history[:i], func(later destination.Record) bool { return holds(later.Head.AllRanges(), had) }) {
				continue
			}
			content, err := contentDigest(ctx, files, had.Object)
			if err == nil {
				recalls = append(recalls, recall{had.MinVersion, content, by})
			} else if !destination.IsLost(err) {
				return nil, err
			}
		}
	}
	return recalls, nil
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
	data, err := json.Marshal(recallFile{release.Format, append(earlier, recalls...)})
	if err != nil {
		return err
	}
	return s.Swap(ctx, recallPath(channel), data, version)
}
