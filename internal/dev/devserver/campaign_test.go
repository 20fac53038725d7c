package devserver_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"testing"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
)

var campaign = flag.Int("campaign", 4, "how many bursts of random edits to make")

func TestAfterAnyBurstOfEditsTheGameShowsTheFolder(t *testing.T) {
	testenv.Slow(t)
	r := newRig(t, sample.Files{})
	g := r.play(loader.Config{})
	for seed := range *campaign {
		dice := rand.New(rand.NewPCG(uint64(seed), 0))
		pick := func() string { return fmt.Sprintf("d%d/e%d/f%d.txt", dice.IntN(3), dice.IntN(2), dice.IntN(3)) }
		for i := range 60 {
			// A rename or a removal may find nothing, or its target taken.
			switch a, b := pick(), pick(); dice.IntN(10) {
			case 0:
				_ = os.Rename(r.path(a), r.path(b))
			case 1:
				_ = os.Rename(r.path(path.Dir(a)), r.path(path.Dir(b)))
			case 2:
				_ = os.Rename(r.path(a[:2]), r.path(b[:2]))
			case 3:
				_ = os.RemoveAll(r.path([]string{a, path.Dir(a), a[:2]}[dice.IntN(3)]))
			case 4: // a rebuild falls here, with earlier deletions still held back
				r.save("marker.txt", fmt.Sprint(seed, i))
				g.shows("marker.txt", fmt.Sprint(seed, i))
			default:
				r.save(a, fmt.Sprint(seed, i))
			}
		}
		files := sample.Read(t, r.options.Source)
		r.await(fmt.Sprint("the files of seed ", seed), func(e *devserver.Edition) bool {
			return len(e.Problems) == 0 && len(e.Index().Concepts) == len(files) && !slices.ContainsFunc(e.Index().Concepts, func(c release.Concept) bool {
				return c.Variants[0].SHA256 != release.Sum([]byte(files[c.Name]))
			})
		})
		for name, content := range files {
			g.shows(name, content) // the handles of deleted files stay in the scope
		}
	}
}
