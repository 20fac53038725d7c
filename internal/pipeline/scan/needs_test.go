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
		"b.tmx":        `<map><tileset source="a.tsx"/>` + property("c.json") + property("t.txt") + property("w") + "</map>",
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

func TestAClassMemberIsADependencyIfItNamesAFile(t *testing.T) {
	p := planOf(t, sample.Files{
		"satchel.toml": "",
		"a.tmj":        `{"properties": [{"type": "class", "value": {"image": "gone.png", "inner": {"script": "s.lua", "next": "b.json", "sheet": "c.json"}}}]}`,
		"b.json":       `{"tiledversion": "1.11", "type": "map"}`,
		"c.json":       `{"frames": {}, "meta": {"image": "c.png"}}`,
		"c.png":        sample.PNG(1, 1),
		"s.lua":        "",
	})
	wantConcepts(t, p, "a.tmj >c.json >s.lua", "b.json", "c.json >c.png", "c.png", "s.lua")
	if len(p.Problems) > 0 {
		t.Error(p.Problems)
	}
}

func TestAFileMissingFromASheetOrAFontIsAWarning(t *testing.T) {
	p := planOf(t, sample.Files{
		"satchel.toml": "exclude = 'raw.png'",
		"a.gltf":       `{"buffers": [{"uri": "a%20b.bin"}], "images": [{"uri": "raw.png"}]}`,
		"a b.bin":      "",
		"b.json":       `{"frames": {}, "meta": {"image": "y.png"}}`,
		"c.fnt":        "common pages=1\npage id=0 file=\"z.png\"",
	})
	wantConcepts(t, p, "a b.bin", "a.gltf >a b.bin", "b.json", "c.fnt")
	sample.WantError(t, p.Problems, "2 problems", "b.json:1: warning: it refers to y.png", "c.fnt:2: warning: it refers to z.png")
}

func TestLDtksBackupsAreLeftOut(t *testing.T) {
	const project = `{"__header__": {"fileType": "LDtk Project JSON"}, "bgRelPath": "bg.png"}`
	wantConcepts(t, planOf(t, sample.Files{
		"satchel.toml": "", "w.ldtk": project, "bg.png": sample.PNG(1, 1), "backups/story.txt": "",
		"w/backups/w___2021-02-01__10-00-00.backup.ldtk":                      project,
		"w/backups/backup_2022-02-03_10-00-00_crash/w.json":                   project,
		"old/a2b00c70-66b0-11ec-9cd7-cfc05854da53_2024-01-02_10-00-00/w.ldtk": project,
	}), "backups/story.txt +backups", "bg.png", "w.ldtk >bg.png")
}
