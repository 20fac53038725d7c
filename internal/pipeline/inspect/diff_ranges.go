package inspect

import (
	"cmp"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// OtherRanges returns the lowest version of each range of clients for which two heads
// differ in another way than they do for this client version.
func OtherRanges(old, next *release.Head, clientVersion string) []string {
	indexes := func(version string) [2]release.Digest {
		before, _ := old.IndexFor(version) // no content is a state like any other
		after, _ := next.IndexFor(version)
		return [2]release.Digest{before.SHA256, after.SHA256}
	}
	versions := []string{}
	for _, r := range destination.MergeRanges(old.Indexes, next.Indexes...) {
		version := cmp.Or(r.MinVersion, "0")
		if pair := indexes(version); pair[0] != pair[1] && pair != indexes(clientVersion) {
			versions = append(versions, version)
		}
	}
	return versions
}
