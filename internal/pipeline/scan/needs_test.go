package scan

import (
	"testing"

	"github.com/satchel/satchel/internal/testing/sample"
)

func property(file string) string { return `<property type="file" value="` + file + `"/>` }

func TestMapsDependOnWhatTheyNameButNotOnOtherLevels(t *testing.T) {
	wantConcepts(t, planOf(t, sample.Files{
		"satchel.toml": "exclude = ['notes.png', 'raw/x.psd', 'art/y.psd']\n[[asset]]\nfiles = 't.{language}.txt'",
		"a.tsx":        "<tileset>" + property("b.tmx") + property("notes.png") + property("../raw/x.psd") + property(`C:\art\y.psd`) + "</tileset>",
		"b.tmx":        `<map><tileset source="a.tsx"/>` + property("c.json") + property("t.de.txt") + property("w") + "</map>",
		"c.json":       `{"tiledversion": "1.11", "properties": [{"type": "file", "value": "./t.txt"}, {"type": "file", "value": "d.json"}]}`,
		"d.json":       "{}",
		"t.de.txt":     "",
		"w.ldtk":       `{"levels": [{"externalRelPath": "w/1.ldtkl"}]}`,
		"w/1.ldtkl":    "{}",
	}), "a.tsx", "b.tmx >a.tsx >t.txt", "c.json >d.json >t.txt", "d.json", "t.txt [language=de]", "w.ldtk >w/1.ldtkl", "w/1.ldtkl +w")
}

func TestReferencesNeverMakeACycle(t *testing.T) {
	wantConcepts(t, planOf(t, sample.Files{"a.tsx": property("b.tsx"), "b.tsx": property("a.tsx")}), "a.tsx >b.tsx", "b.tsx")
}

func TestAMissingReferenceSaysWhatToDo(t *testing.T) {
	p := planOf(t, sample.Files{"satchel.toml": "", "Song.ogg": "", "a.tmx": property("song.ogg") + property("../../raw/x.psd") + property("next.tmx")})
	sample.WantError(t, p.Problems.Err(), "but the file is Song.ogg", `outside the source folder: move the file in, or list "raw/x.psd"`, "next.tmx, which is not in")
}
