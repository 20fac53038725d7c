package scan

import (
	"fmt"
	"maps"
	"testing"

	"github.com/satchel/satchel/internal/testing/sample"
)

func tileset(image string) string { return `<tileset><image source="` + image + `"/></tileset>` }

func TestAReferenceThatWouldNotOpenAsWrittenIsRefused(t *testing.T) {
	png, spaced := sample.PNG(2, 2), " s.png"
	for want, files := range map[string]sample.Files{
		"signs/en/s.png, which is published as signs/s.png": {
			"satchel.toml": "asset = [{ files = 'signs/{language}/*' }]", "t.tsx": tileset("signs/en/s.png"), "signs/en/s.png": png,
		},
		`signs\s.png with backslashes`: {"t.tsx": tileset(`signs\s.png`), "signs/s.png": png},
		"s.png, which is published as s": {
			"satchel.toml": "asset = [{ files = '*.png', concept = '*' }]", "t.tsx": property("s.png"), "s.png": png,
		},
		"it becomes the concept deep/t.tsx, from which s.png leads to deep/s.png": {
			"satchel.toml": "asset = [{ files = 't.tsx', concept = 'deep/t.tsx' }]", "t.tsx": tileset("s.png"), "s.png": png,
		},
		"t.aseprite, which is excluded": {"satchel.toml": "exclude = '**/*.aseprite'", "t.tsx": tileset("t.aseprite"), "t.aseprite": ""},
		"builds leave out hidden files": {"t.tsx": tileset(".art/s.png"), ".art/s.png": png},
		"start or end with a space":     {"t.tsx": tileset(spaced), spaced: png},
	} {
		sample.WantError(t, planOf(t, files).Problems.Err(), "1 problem", "t.tsx:1: ", want)
		files["satchel.toml"] = "own-decoder = 't.tsx'\n" + files["satchel.toml"]
		if problems := planOf(t, files).Problems; len(problems) > 0 {
			t.Errorf("with own-decoder: %v", problems)
		}
	}
}

func TestFilesThatBecomeVariantsTogetherStillFindEachOther(t *testing.T) {
	wantConcepts(t, planOf(t, sample.Files{
		"satchel.toml": "asset = [{ files = '{language}/*' }]", "de/f.fnt": "page id=0 file=f.png", "de/f.png": sample.PNG(2, 2),
	}), "f.fnt >f.png [language=de]", "f.png [language=de]")
}

func TestASheetsAbsolutePathIsAWarning(t *testing.T) {
	p := planOf(t, sample.Files{"a.json": `{"frames": {}, "meta": {"image": "C:\\art\\a.png"}}`, "a.png": sample.PNG(2, 2)})
	wantConcepts(t, p, "a.json >a.png", "a.png")
	sample.WantError(t, p.Problems, `warning: it refers to a.png by the absolute path C:\art\a.png`)
}

func TestAnAtlasOrAModelNeedsItsImages(t *testing.T) {
	for name, text := range map[string]string{
		"a.atlas": "%s\nsize: 2,2\n", "a.mtl": "map_Kd %s", "a.plist": "<key>frames</key><key>textureFileName</key><string>%s</string>",
	} {
		naming := func(page string) *Plan {
			return planOf(t, sample.Files{name: fmt.Sprintf(text, page), "s.png": sample.PNG(2, 2)})
		}
		wantConcepts(t, naming("s.png"), name+" >s.png", "s.png")
		sample.WantError(t, naming("t.png").Problems.Err(), name+":1: it refers to t.png, which is not in the source folder")
		sample.WantError(t, naming(`C:\art\s.png`).Problems.Err(), `by the absolute path C:\art\s.png`)
	}
	wantConcepts(t, planOf(t, sample.Files{"m/a.obj": "mtllib a.mtl", "m/a.mtl": "map_Kd ../s.png", "s.png": sample.PNG(2, 2)}),
		"m/a.mtl +m >s.png", "m/a.obj +m >m/a.mtl", "s.png")
	sample.WantError(t, planOf(t, sample.Files{"a.obj": "mtllib a.mtl"}).Problems.Err(), "a.obj:1: it refers to a.mtl")
}

// scales returns the scale of each variant of a concept, by its quality.
func scales(t *testing.T, p *Plan, concept string) map[string]float64 {
	t.Helper()
	sample.Must(t, p.Problems.Err())
	all := map[string]float64{}
	for _, c := range p.Index.Concepts {
		for _, v := range c.Variants {
			if c.Name == concept {
				all[v.When["quality"]] = v.Scale
			}
		}
	}
	return all
}

func TestAnImageThatIsAddressedByPixelIsScaledOnlyOnRequest(t *testing.T) {
	unscaled, tiers := map[string]float64{"": 0}, map[string]float64{"low": 0.5, "high": 0}
	const all, ldtk = "files = '*.png'", `{"defs": {"tilesets": [{"relPath": "s.png"}]}}`
	for _, c := range []struct {
		generator, name, text string
		want                  map[string]float64
	}{
		{all, "t.tsx", tileset("s.png"), unscaled},
		{all, "w.ldtk", ldtk, unscaled},
		{all, "a.json", `{"frames": {}, "meta": {"image": "s.png"}}`, unscaled},
		{all, "s.json", `{"frames": {}, "meta": {"image": "its-old-name.png"}}`, unscaled},
		{all, "f.fnt", "page id=0 file=s.png", unscaled},
		{all, "a.atlas", "s.png\nsize: 8,8", unscaled},
		{all, "m.gltf", `{"images": [{"uri": "s.png"}]}`, tiers},
		{all, "m.mtl", "map_Kd s.png", tiers},
		{all, "m.tmx", property("s.png"), tiers},
		{"files = 's.png'", "w.ldtk", ldtk, tiers},
		{all + ", scale-sheets = true", "w.ldtk", ldtk, tiers},
	} {
		p := planOf(t, sample.Files{"satchel.toml": "generate = [{ " + c.generator + ", scale = { low = 0.5 } }]", c.name: c.text, "s.png": sample.PNG(16, 16)})
		if got := scales(t, p, "s.png"); !maps.Equal(got, c.want) {
			t.Errorf("%s with %s: got %v, want %v", c.name, c.generator, got, c.want)
		}
	}
}

func TestEachTierHasTheScaleThatItReallyGot(t *testing.T) {
	p := planOf(t, sample.Files{
		"satchel.toml": "asset = [{ files = '*@{quality}.png' }]\ngenerate = [{ files = '*.png', scale = { low = 0.25, medium = 0.5 } }]",
		"a.png":        sample.PNG(20, 40), "a@low.png": sample.PNG(2, 4), "dot.png": sample.PNG(1, 1), "two.png": sample.PNG(2, 2),
	})
	for concept, want := range map[string]map[string]float64{
		"a.png":   {"high": 0, "medium": 0.5, "low": 0.1},
		"dot.png": {"high": 0, "medium": 0, "low": 0},
		"two.png": {"high": 0, "medium": 0.5, "low": 0.5},
	} {
		if got := scales(t, p, concept); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", concept, got, want)
		}
	}
}
