package web

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/inspect"
)

// An earlyPlan tells page/early.js what to fetch while the program downloads. The page
// finds the index through the head. It cannot read that index, which is compressed with
// zstd, so the core assets are listed here.
type earlyPlan struct {
	Head string `json:"head"` // its URL

	// Index is the digest of the index that the page is built with, and Published its head's date in Unix milliseconds.
	Index     string `json:"index"`
	Published int64  `json:"published"`

	// MinVersion picks the head's range. BakedIndex is the digest of an index that is in
	// the program, or empty.
	MinVersion string `json:"minVersion"`
	BakedIndex string `json:"bakedIndex"`

	// Size is that of all the content, for the progress of a game that loads before it draws.
	Size int64 `json:"size"`

	Downloads []download `json:"downloads"`

	// Members places the objects that come as part of a pack, by the start of their digests.
	// The loader asks for such an object's own file when it wants none of its neighbours.
	Members map[string]member `json:"members"`

	// Choices lists Downloads by language, in lower case or empty for any other, and by
	// the tier that the loader detects.
	Choices map[string]map[string][]int `json:"choices"`
}

// A download is an object's file, or if PackSize is set a part of a pack.
type download struct {
	Path     string `json:"path"`
	Start    int64  `json:"start"`
	End      int64  `json:"end"`
	PackSize int64  `json:"packSize"`
}

type member struct {
	Pack  int   `json:"pack"` // any of Downloads that is of its pack
	Start int64 `json:"start"`
	End   int64 `json:"end"`
}

const (
	memberKeyDigits = 12

	// gapShare is the loader's: one of its ranges may hold an unwanted byte for this many
	// wanted ones. The page can answer such a range only if it has fetched the gaps too.
	gapShare = 16
)

func planEarly(ctx context.Context, c *openContent, program *program) (*earlyPlan, error) {
	indexObject, err := c.head.IndexFor(c.Profile.ClientVersion)
	if err != nil {
		return nil, err
	}
	x, err := inspect.Open(ctx, c.Files, indexObject)
	if err != nil {
		return nil, err
	}
	plan := &earlyPlan{
		Head: c.indexURL(), Index: indexObject.SHA256.String(), Published: c.head.Published.UnixMilli(),
		Members: map[string]member{}, Choices: map[string]map[string][]int{},
	}
	for _, r := range c.head.Indexes {
		if r.SHA256 == indexObject.SHA256 {
			plan.MinVersion = r.MinVersion
		}
	}
	baked := bakedObjects(program.wasm)
	if baked[indexObject.SHA256] {
		plan.BakedIndex = indexObject.SHA256.String()
	}
	for _, concept := range x.Concepts {
		if o, err := x.Resolve(c.Profile, &concept); err == nil && !baked[o.SHA256] {
			plan.Size += o.StoredSize()
		}
	}
	core, places := x.Core(), x.Places()
	for _, language := range languagesToPlan(core, c.Profile) {
		byTier := map[string][]int{}
		for _, tier := range release.DefaultQualities() {
			p := c.Profile
			p.Language, p.Quality = cmp.Or(p.Language, language), cmp.Or(p.Quality, tier)
			objects := map[release.Digest]release.Object{}
			for _, concept := range core {
				o, err := x.Resolve(p, concept)
				if err != nil && !errors.Is(err, index.ErrNoVariant) {
					return nil, err
				}
				if o.Size > 0 && !baked[o.SHA256] {
					objects[o.SHA256] = o
				}
			}
			byTier[tier] = plan.add(objects, places)
		}
		plan.Choices[strings.ToLower(language)] = byTier
	}
	return plan, nil
}

// languagesToPlan returns "", and those of the core assets unless the game sets its own.
func languagesToPlan(core []*release.Concept, p index.Profile) []string {
	languages := map[string]bool{"": true}
	for _, c := range core {
		for _, v := range c.Variants {
			if p.Language == "" {
				languages[strings.ReplaceAll(v.When[release.Language], "_", "-")] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(languages))
}

// bakedObjects finds the objects that a program embeds, by the names of their files.
func bakedObjects(wasm []byte) map[release.Digest]bool {
	folder := strings.TrimRight(release.BakedPath(release.Digest{}), "0")
	baked := map[release.Digest]bool{}
	for rest := range bytes.SplitSeq(wasm, []byte(folder)) {
		var d release.Digest
		if len(rest) >= 2*len(d) && d.UnmarshalText(rest[:2*len(d)]) == nil {
			baked[d] = true
		}
	}
	return baked
}

// add plans the downloads of some objects, and returns their numbers.
func (p *earlyPlan) add(objects map[release.Digest]release.Object, places map[release.File]release.Place) []int {
	numbers := []int{}
	for _, run := range neighbours(objects, places) {
		d := download{Path: run[0].File().Path}
		if len(run) > 1 {
			first, last := places[run[0].File()], run[len(run)-1].File()
			d = download{first.Pack().Path, first.Offset, places[last].Offset + last.Size, first.Size}
		}
		number := slices.Index(p.Downloads, d)
		if number < 0 {
			number, p.Downloads = len(p.Downloads), append(p.Downloads, d)
		}
		numbers = append(numbers, number)
		for _, o := range run {
			if at := places[o.File()]; d.PackSize > 0 {
				p.Members[o.SHA256.String()[:memberKeyDigits]] = member{number, at.Offset, at.Offset + o.StoredSize()}
			}
		}
	}
	return numbers
}

// neighbours groups objects into the runs that the loader might read with one range.
func neighbours(objects map[release.Digest]release.Object, places map[release.File]release.Place) (runs [][]release.Object) {
	wanted := map[release.Digest]int64{} // by pack
	for _, o := range objects {
		wanted[places[o.File()].SHA256] += o.StoredSize()
	}
	var end release.Place // of the object before
	for _, o := range slices.SortedFunc(maps.Values(objects), func(a, b release.Object) int {
		at, bt := places[a.File()], places[b.File()]
		return cmp.Or(bytes.Compare(at.SHA256[:], bt.SHA256[:]), cmp.Compare(at.Offset, bt.Offset), bytes.Compare(a.SHA256[:], b.SHA256[:]))
	}) {
		at := places[o.File()]
		if at.Size == 0 || at.SHA256 != end.SHA256 || (at.Offset-end.Offset)*gapShare > wanted[at.SHA256] {
			runs = append(runs, nil)
		}
		runs[len(runs)-1], end = append(runs[len(runs)-1], o), at
		end.Offset += o.StoredSize()
	}
	return runs
}
