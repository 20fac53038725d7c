package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
)

// checkStale makes sure that the release undoes nothing that the channel got without the build's
// knowledge. As in a merge, it compares the two with the last release that they have in common.
// It passes over the ranges that are returning, which have been reported.
func (r *review) checkStale(ctx context.Context, returning []release.Range) error {
	if r.previewsAnotherChannel(ctx) {
		return nil
	}
	if err := r.warnOfNoBase(ctx); err != nil || r.channel.Head == nil {
		return err
	}
	advice := r.rebuildAdvice(r.channel.Name)
	known, current := r.knownIndexes(), r.currentRanges()
	for _, next := range r.result.After {
		if holds(returning, next) {
			continue
		}
		who := destination.DescribeRange(next.MinVersion)
		if destination.FindRange(current, next.MinVersion) < 0 && slices.ContainsFunc(r.history, func(old destination.Record) bool { return holds(old.Head.Indexes, next) }) {
			r.found(Stale, "the build is stale: it would bring back the range of "+who+", which was dropped", advice+", or add --drop-range "+cmp.Or(next.MinVersion, "0"))
		}
		for _, now := range current {
			if release.CompareVersions(now.MinVersion, next.MinVersion) != 0 || now.SHA256 == next.SHA256 || known[release.TagOf(now.SHA256)] {
				continue
			}
			why, err := r.whyStale(ctx, known, now, next)
			if err != nil {
				return err
			}
			if why != "" {
				r.found(Stale, "the build is stale for "+who+": "+why, advice)
				break
			}
		}
	}
	return nil
}

func (r *review) rebuildAdvice(channel string) string {
	return "Bring your source up to date, and build again with --base " + strings.TrimSuffix(r.To.String(), "/") + "/" + destination.HeadPath(channel)
}

// previewsAnotherChannel reports whether the release was built on one channel to be tried on this
// one, as CI builds on live for qa. It is checked when it is promoted.
func (r *review) previewsAnotherChannel(ctx context.Context) bool {
	if r.channel.Name == destination.DefaultChannel {
		return false
	}
	if r.source.Basis != nil {
		return !r.basedOnChannel()
	}
	// A build that adds nothing to its base has no basis.
	live, err := destination.ReadHead(ctx, r.To, destination.DefaultChannel)
	return err == nil && destination.SameContent(live.Indexes, r.source.Indexes)
}

func (r *review) basedOnChannel() bool {
	return r.source.Basis != nil && r.source.Basis.Channel == r.channel.Name
}

// knownIndexes returns the indexes that the release descends from: those of its base, or else
// those that its folder or channel had before.
func (r *review) knownIndexes() map[release.Tag]bool {
	heads := []*release.Head{r.source}
	var tags []release.Tag
	if !r.basedOnChannel() {
		for _, record := range r.sourceHistory {
			heads, tags = append(heads, record.Head), append(tags, record.Head.IndexTags()...)
		}
	}
	for _, head := range heads {
		if head.Basis != nil {
			tags = append(tags, head.Basis.Indexes...)
		}
	}
	// An old release descends from itself, but a new build of old content is a revert.
	isNew := r.channel.Head == nil || r.source.Published.After(r.channel.Head.Published)
	for _, next := range r.result.After {
		if !isNew || !holds(r.source.Indexes, next) {
			tags = append(tags, release.TagOf(next.SHA256))
		}
	}
	known := map[release.Tag]bool{}
	for _, tag := range tags {
		known[tag] = true
	}
	return known
}

// whyStale says what is wrong with replacing a range that the build does not know, or returns "".
func (r *review) whyStale(ctx context.Context, known map[release.Tag]bool, now, next release.Range) (string, error) {
	sequence, common := lastInCommon(r.history, known, now)
	switch {
	case sequence == 0 && r.basedOnChannel():
		return "it was built on a release that is not in the channel's history", nil
	case sequence == 0 && next.MinVersion == "" && len(r.source.Indexes) == 1 && len(r.result.After) > 1:
		return "it knows nothing of the channel's later ranges, and would give its content to the oldest games", nil
	case sequence == 0:
		return "", nil // see warnOfNoBase
	}
	sides, err := readFacts(ctx, r.files, common, now.Object, next.Object)
	switch {
	case destination.IsLost(err) && r.basedOnChannel():
		return fmt.Sprintf("it was built on release %d, and the channel has changed since", sequence), nil
	case destination.IsLost(err):
		return "", nil
	case err != nil:
		return "", err
	}
	// A channel's history does not tell what its builds knew, so what both have changed may be merged.
	mayBeMerged := r.origin == r.To && !r.basedOnChannel()
	var undone []string
	for _, name := range sides[0].differences(sides[1]) {
		if ours := sides[2][name]; ours == sides[0][name] || ours != sides[1][name] && !mayBeMerged {
			undone = append(undone, name)
		}
	}
	if len(undone) == 0 {
		return "", nil
	}
	return fmt.Sprintf("it continues from release %d, and would undo the later changes to %s", sequence, inspect.ListNames(undone)), nil
}

// warnOfNoBase tells what a build changes that descends from nothing on this channel or on live. Only
// its folder knows that, so a promotion cannot ask. Until something is live, CI has no base to give.
func (r *review) warnOfNoBase(ctx context.Context) error {
	if r.source.Basis != nil || r.origin == r.To {
		return nil
	}
	history := r.history
	if r.channel.Name != destination.DefaultChannel {
		live, err := destination.History(ctx, r.To, &destination.Channel{Name: destination.DefaultChannel})
		if len(live) == 0 && err == nil || errors.Is(err, destination.ErrBadRecord) {
			return nil
		} else if err != nil {
			return err
		}
		history = slices.Concat(history, live)
	}
	known := r.knownIndexes()
	for _, next := range r.source.Indexes {
		if sequence, _ := lastInCommon(history, known, next); sequence != 0 || len(history) == 0 {
			continue
		}
		latest := history[0].Head
		i := destination.FindRange(latest.Indexes, next.MinVersion)
		if i < 0 {
			continue
		}
		sides, err := readFacts(ctx, r.files, latest.Indexes[i].Object, next.Object)
		if destination.IsLost(err) {
			continue
		} else if err != nil {
			return err
		}
		if replaced := slices.DeleteFunc(sides[0].differences(sides[1]), func(name string) bool { return sides[0][name] == "" }); len(replaced) > 0 {
			r.warn("the build continues from no published release, so for %s it may undo changes to %s\n  %s.",
				destination.DescribeRange(next.MinVersion), inspect.ListNames(replaced), r.rebuildAdvice(latest.Channel))
		}
	}
	return nil
}

// lastInCommon returns the newest release, or zero, that gave a known index to the clients of a range.
func lastInCommon(history []destination.Record, known map[release.Tag]bool, clients release.Range) (uint64, release.Object) {
	for _, record := range history {
		for _, object := range destination.IndexesFor(record.Head, clients) {
			if known[release.TagOf(object.SHA256)] {
				return record.Head.Sequence, object
			}
		}
	}
	return 0, release.Object{}
}
