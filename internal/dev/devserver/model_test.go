package devserver_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

// freshBuild returns the index that a first build gives, without what only a host has.
func freshBuild(t *testing.T, source string) *release.Index {
	out := t.TempDir()
	r, err := build.Run(t.Context(), build.Options{Source: source, Out: out})
	sample.Must(t, err)
	x, err := destination.ReadIndex(t.Context(), destination.NewFolder(out), r.Head.Indexes[0].Object)
	sample.Must(t, err)
	for _, c := range x.Concepts {
		for i, v := range c.Variants {
			c.Variants[i] = release.Variant{When: v.When, Scale: v.Scale, Object: release.Object{SHA256: v.SHA256, Size: v.Size}}
		}
	}
	return x
}

func TestAfterAnyEditsTheServerHasWhatAFreshBuildHas(t *testing.T) {
	testenv.Slow(t)
	if _, err := exec.LookPath("cat"); err != nil {
		t.Skip("the command generator is cat")
	}
	manifest := func(low float64, filter string) string {
		return fmt.Sprintf(`asset = [{ files = "art/*@{quality}.png" }]
			generate = [
				{ files = "art/*.png", scale = { low = %v, medium = 0.5 }, filter = %q },
				{ files = "*.in", concept = "*.out", command = ["cat", "{input}", "footer"] },
			]`, low, filter)
	}
	dice := rand.New(rand.NewPCG(1, 9))
	pick := func(from ...string) string { return from[dice.IntN(len(from))] }
	picture := func() string { // mostly of one size, which makes a save take the fast path
		return sample.Picture(dice.IntN(4), []int{16, 16, 16, 24}[dice.IntN(4)], 16)
	}
	level := func() string {
		return "<map>" + pick("", `<image source="art/a.png"/>`, `<image source="b.psd"/>`) + "</map>"
	}
	r := newRig(t, sample.Files{
		"satchel.toml": manifest(0.25, "smooth"), "art/a.png": picture(), "art/b@high.png": picture(), "a.in": "0", "footer": "0", "m.tmx": level(), "b.psd": "0",
	})
	for step := range 80 {
		for range 1 + dice.IntN(2) {
			switch optional := pick("art/a@low.png", "art/c.png"); dice.IntN(12) {
			case 0:
				r.save("satchel.toml", manifest([]float64{0.25, 0.125}[dice.IntN(2)], pick("smooth", "nearest")))
			case 1:
				r.save("m.tmx", level())
			case 2:
				r.save(optional, picture())
			case 3:
				_ = os.Rename(r.path(optional), r.path(pick("art/a.png", "art/b@high.png"))) // a failure is no change
			case 4, 5, 6, 7:
				r.save(pick("a.in", "a.in", "b.in", "footer", "b.psd"), pick("0", "1", "2", "3"))
			default:
				r.save(pick("art/a.png", "art/b@high.png"), picture())
			}
		}
		want := freshBuild(t, r.options.Source)
		r.await(fmt.Sprintf("the content of step %d", step), func(e *devserver.Edition) bool {
			return e.Problems.Err() == nil && reflect.DeepEqual(e.Index().Concepts, want.Concepts)
		})
		for _, f := range (&release.Index{Concepts: want.Concepts}).Files() {
			if !f.Matches(release.Sum([]byte(r.get("/" + f.Path).body))) {
				t.Fatalf("step %d: %s is wrong", step, f.Path)
			}
		}
	}
}

func TestASecretIsNotServed(t *testing.T) {
	account := fmt.Sprintf(`{"key": %q}`, sample.PrivateKey())
	r := newRig(t, sample.Files{"account.json": account, "settings.json": "{}"})
	r.save("settings.json", account)
	r.awaitProblem("account.json", "a private key")
	e := r.awaitProblem("settings.json", "a private key", "last good version")
	if e.Concept("account.json") != nil || e.Concept("settings.json").Variants[0].Size != 2 {
		t.Errorf("it serves %+v", e.Index().Concepts)
	}
	if got := r.get("/" + release.Object{SHA256: release.Sum([]byte(account))}.File().Path); strings.Contains(got.body, "PRIVATE") {
		t.Error("it serves the object")
	}
}

func TestATilesetStaysUnscaledWhileItsMapIsBroken(t *testing.T) {
	r := newRig(t, sample.Files{
		"satchel.toml": "generate = [{ files = '*.png', scale = { low = 0.5 } }]", "t.png": sample.PNG(8, 8), "m.tmx": `<map><image source="t.png"/></map>`,
	})
	r.save("m.tmx", "<map><ima")
	if variants := r.awaitProblem("m.tmx", "last good version").Concept("t.png").Variants; len(variants) != 1 {
		t.Errorf("it has the variants %+v", variants)
	}
}
