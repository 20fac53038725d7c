package publish

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

func holds(ranges []release.Range, r release.Range) bool {
	return slices.ContainsFunc(ranges, func(other release.Range) bool {
		return other.SHA256 == r.SHA256 && release.CompareVersions(other.MinVersion, r.MinVersion) == 0
	})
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
