package destination

import (
	"cmp"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
)

// RangeName returns a range's lowest version as a head holds it: "0" is none.
func RangeName(minVersion string) string {
	if release.CompareVersions(minVersion, "0") == 0 {
		return ""
	}
	return minVersion
}

// DescribeRange names the clients that a range starts with.
func DescribeRange(minVersion string) string {
	return "clients from version " + cmp.Or(minVersion, "0")
}

// FindRange returns the place of the range that starts at a version, or -1.
func FindRange(ranges []release.Range, minVersion string) int {
	return slices.IndexFunc(ranges, func(r release.Range) bool { return release.CompareVersions(r.MinVersion, minVersion) == 0 })
}

// IndexFor returns the index that some ranges give to the oldest clients of another, if they give any.
func IndexFor(ranges []release.Range, clients release.Range) (release.Object, bool) {
	object, err := (&release.Head{Indexes: ranges}).IndexFor(cmp.Or(clients.MinVersion, "0"))
	return object, err == nil
}

// IndexesFor returns what a head gives to the oldest clients of a range, if anything: in its rollout, and then outside it.
func IndexesFor(head *release.Head, clients release.Range) (indexes []release.Object) {
	sides := [][]release.Range{head.Indexes}
	if head.Rollout != nil {
		sides = slices.Insert(sides, 0, head.Rollout.Indexes)
	}
	for _, ranges := range sides {
		if object, ok := IndexFor(ranges, clients); ok {
			indexes = append(indexes, object)
		}
	}
	return indexes
}

// MergeRanges returns old with the ranges of update added, or in place of those
// that start at the same version.
func MergeRanges(old []release.Range, update ...release.Range) []release.Range {
	merged := slices.Clone(old)
	for _, r := range update {
		if i := FindRange(merged, r.MinVersion); i >= 0 {
			merged[i].Object = r.Object
		} else {
			merged = append(merged, r)
		}
	}
	slices.SortFunc(merged, func(a, b release.Range) int { return release.CompareVersions(a.MinVersion, b.MinVersion) })
	return merged
}

// SameContent reports whether two lists of ranges give every client the same index.
func SameContent(a, b []release.Range) bool {
	return slices.EqualFunc(a, b, func(a, b release.Range) bool { return a.MinVersion == b.MinVersion && a.SHA256 == b.SHA256 })
}

func sameFiles(a, b []release.Range) bool {
	return SameContent(a, b) && slices.EqualFunc(a, b, func(a, b release.Range) bool { return slices.Equal(a.Files(), b.Files()) })
}

func sameRollout(a, b *release.Rollout) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Percent == b.Percent && sameFiles(a.Indexes, b.Indexes)
}
