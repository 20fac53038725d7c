package scan

import (
	"image"
	"math"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
)

// isSheet reports whether scaling an output would move pixels that something counts on. A
// nine-patch has its own measures in a border of one pixel.
func (a *assembly) isSheet(o *output) bool {
	return a.sheets[o.concept] || strings.HasSuffix(o.file.name, ".9.png")
}

// fullSizes gives the longer side of a concept's largest image, for each set of conditions
// other than the quality.
type fullSizes map[string]int

// fullSizes returns nil for a concept without tiers.
func (a *assembly) fullSizes(outputs []*output) fullSizes {
	if !slices.ContainsFunc(outputs, func(o *output) bool { return o.when[release.Quality] != "" }) {
		return nil
	}
	full := fullSizes{}
	for _, o := range outputs {
		c, _ := a.contentOf(o) // what is missing has no size
		if o.job != nil && o.job.generator.Scale != nil {
			c = o.file.content
		}
		key := o.besidesQuality()
		full[key] = max(full[key], longerSide(c.pixels))
	}
	return full
}

// scaleOf returns a variant's [release.Variant.Scale].
func (full fullSizes) scaleOf(o *output, c content) float64 {
	if full == nil {
		return 0
	}
	side, whole := longerSide(c.pixels), full[o.besidesQuality()]
	if side == whole {
		return 0
	}
	const precision = 1e6 // well below a pixel of the largest image
	return math.Round(float64(side)/float64(whole)*precision) / precision
}

func longerSide(size image.Point) int { return max(size.X, size.Y) }

func (o *output) besidesQuality() string {
	isQuality := func(condition string) bool { return strings.HasPrefix(condition, release.Quality+"=") }
	return strings.Join(slices.DeleteFunc(strings.Split(o.whenKey, ", "), isQuality), ", ")
}
