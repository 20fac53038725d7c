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
)

// merge returns a channel's ranges once it has taken those of a source.
func (o Options) merge(ctx context.Context, c *destination.Channel, source []release.Range) ([]release.Range, error) {
	ranges, err := drop(destination.MergeRanges(c.Ranges(), source...), o.Drop)
	if err != nil {
		return nil, err
	}
	return ranges, refuseStale(ctx, o.To, c, ranges)
}

// refuseStale stops an update of one range from undoing that of another. A build is
// for one range and carries copies of the rest, which the channel may have replaced
// or dropped since.
func refuseStale(ctx context.Context, s destination.ReadWriter, c *destination.Channel, next []release.Range) error {
	changed := slices.DeleteFunc(slices.Clone(next), func(r release.Range) bool { return holds(c.Ranges(), r) })
	if len(changed) < 2 {
		return nil
	}
	history, err := destination.History(ctx, s, c)
	if err != nil {
		return err
	}
	var stale []string
	advice := "build again with --base " + strings.TrimSuffix(s.String(), "/") + "/" + destination.HeadPath(c.Name)
	for _, r := range changed {
		if i := slices.IndexFunc(history, func(old destination.Record) bool { return holds(old.Head.Indexes, r) }); i >= 0 {
			stale = append(stale, fmt.Sprintf("%s back to release %d", destination.DescribeRange(r.MinVersion), history[i].Head.Sequence))
			if destination.FindRange(c.Ranges(), r.MinVersion) < 0 {
				advice += ", or add --drop-range " + cmp.Or(r.MinVersion, "0")
			}
		}
	}
	if len(stale) == 0 || len(stale) == len(changed) {
		return nil // all of it is new, or going back is the point
	}
	return fmt.Errorf("besides what is new, this would take %s of channel %q: %s", strings.Join(stale, " and "), c.Name, advice)
}

func holds(ranges []release.Range, r release.Range) bool {
	i := destination.FindRange(ranges, r.MinVersion)
	return i >= 0 && ranges[i].SHA256 == r.SHA256
}

func drop(ranges []release.Range, versions []string) ([]release.Range, error) {
	for _, version := range versions {
		i := destination.FindRange(ranges, destination.RangeName(version))
		if i < 0 {
			return nil, fmt.Errorf("no range starts at version %s: satchel history lists them", version)
		}
		if ranges = slices.Delete(slices.Clone(ranges), i, i+1); len(ranges) == 0 {
			return nil, errors.New("a channel's last range cannot be dropped")
		}
	}
	return ranges, nil
}
