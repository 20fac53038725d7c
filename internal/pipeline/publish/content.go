package publish

import (
	"context"
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
)

// Two builds of one source have other indexes if they follow other releases, since their patches
// and packs differ. This file compares indexes by what a game gets from them.

// A content is all that a game gets from an index.
type content struct {
	digest release.Digest // see [destination.ContentDigest]
	facts  facts
}

func readContent(ctx context.Context, files destination.Reader, index release.Object) (content, error) {
	x, err := destination.ReadIndex(ctx, files, index)
	if err != nil {
		return content{}, err
	}
	digest, err := destination.ContentDigest(x)
	return content{digest, factsOf(x)}, err
}

// facts has the value of each variant and setting of an index, by the name that messages give it.
type facts map[string]string

func factsOf(x *release.Index) facts {
	f := facts{
		"the default language": x.DefaultLanguage, "the quality tiers": fmt.Sprint(x.Qualities),
		"the date windows": fmt.Sprint(x.Windows), "the A/B splits": fmt.Sprint(x.Splits), "the list of bundles": fmt.Sprint(x.Bundles),
	}
	for _, l := range x.Locks {
		f["the locked bundle "+l.Bundle] = fmt.Sprint(l.Content, l.IsOpen())
	}
	for _, c := range x.Concepts {
		if c.Core || len(c.Bundles)+len(c.Needs) > 0 {
			f["the settings of "+c.Name] = fmt.Sprintf("%t %q %q", c.Core, c.Bundles, c.Needs)
		}
		for _, v := range c.Variants {
			name := c.Name
			if len(v.When) > 0 {
				name += " (" + inspect.Describe(v.When) + ")"
			}
			f[name] = v.SHA256.String()
		}
	}
	return f
}

func readFacts(ctx context.Context, files destination.Reader, indexes ...release.Object) (all []facts, _ error) {
	for _, object := range indexes {
		x, err := destination.ReadIndex(ctx, files, object)
		if err != nil {
			return nil, err
		}
		all = append(all, factsOf(x))
	}
	return all, nil
}

// differences returns the names, in order, that have another value in other, or none.
func (f facts) differences(other facts) (names []string) {
	for _, side := range []facts{f, other} {
		for name := range side {
			if f[name] != other[name] {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
