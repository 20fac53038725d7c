package publish

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

// maxNames is how many lost names one warning lists.
const maxNames = 20

// findLosses warns of the concepts and bundles that each range of clients has now and
// would not have afterwards, since shipped code may ask for them. A new range loses
// nothing, because it is for games that were made for it.
func findLosses(ctx context.Context, r destination.Reader, before, after []release.Range) (warnings problem.List, err error) {
	for _, old := range before {
		next, err := (&release.Head{Indexes: after}).IndexFor(cmp.Or(old.MinVersion, "0"))
		if err != nil || next.SHA256 == old.SHA256 {
			continue // the range is retired on purpose, or is as it was
		}
		who := destination.DescribeRange(old.MinVersion)
		had, err := destination.ReadIndex(ctx, r, old.Object)
		if err != nil {
			warnings.Warn("", 0, "cannot tell what %s lose: %v", who, err) // a broken release must be replaceable
			continue
		}
		gets, err := destination.ReadIndex(ctx, r, next)
		if err != nil {
			return nil, err
		}
		if lost := lostNames(had.Concepts, gets.Concepts, func(c release.Concept) string { return c.Name }); len(lost) > 0 {
			warnings.Warn("", 0, "%s lose %s", who, listNames(lost, "concept"))
		}
		if lost := lostNames(had.Bundles, gets.Bundles, func(b release.Bundle) string { return b.Name }); len(lost) > 0 {
			warnings.Warn("", 0, "%s lose %s", who, listNames(lost, "bundle"))
		}
	}
	return warnings, nil
}

func lostNames[T any](before, after []T, nameOf func(T) string) (lost []string) {
	remains := make(map[string]bool, len(after))
	for _, item := range after {
		remains[nameOf(item)] = true
	}
	for _, item := range before {
		if !remains[nameOf(item)] {
			lost = append(lost, nameOf(item))
		}
	}
	return lost
}

func listNames(names []string, noun string) string {
	text := units.Count(len(names), noun) + ": " + strings.Join(names[:min(len(names), maxNames)], ", ")
	if len(names) > maxNames {
		text += fmt.Sprintf(", and %d more that satchel diff lists", len(names)-maxNames)
	}
	return text
}
