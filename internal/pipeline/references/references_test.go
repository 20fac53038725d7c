package references

import (
	"slices"
	"strings"
	"testing"
)

var maps = []struct {
	name, text string
	want       []Ref
}{
	{"a.TMX", `<?xml version="1.0" encoding="ISO-8859-1"?><map>
		<tileset source="..\t.tsx"/><imagelayer><image source="sky &amp; sea.png"/></imagelayer>
		<object template="o.tx"><property type="file" value="m.ogg"/><property value="text.png"/><property type="file" value=""/></object>
		<tileset source=":/automap-tiles.tsx"/><object template="o.tx"/></map>`,
		[]Ref{{"../t.tsx", 2, false}, {"sky & sea.png", 2, false}, {"o.tx", 3, false}, {"m.ogg", 3, true}}},
	{"a.json", "\ufeff" + `{"tiledversion": "1.11", "tilesets": [{"source": "t.tsj"},
		{"image": "i.png"}], "properties": [{"value": "m.ogg", "type": "file"}, {"type": "class", "value": {"image": "no"}}]}`,
		[]Ref{{"t.tsj", 1, false}, {"i.png", 2, false}, {"m.ogg", 2, true}}},
	{"w.ldtk", `{"defs": {"tilesets": [{"relPath": "t.png"}, {"relPath": null}]}, "levels": [{"externalRelPath": "w/1.ldtkl"}]}`,
		[]Ref{{"t.png", 1, false}, {"w/1.ldtkl", 1, false}}},
	{"w/1.ldtkl", `{"fieldInstances": [{"__type": "Array<FilePath>", "__value": ["a.ogg", null]}, {"__type": "String", "__value": "no"}], "bgRelPath": "bg.png"}`,
		[]Ref{{"../a.ogg", 1, true}, {"../bg.png", 1, false}}},
	{"links.tmx", `<map><property type="file" value="https://example.com/a"/></map>`, nil},
	{"enums.ldtk", `{"defs": {"externalEnums": [{"externalRelPath": "../src/Enums.hx"}]}}`, nil},
	{"w/2.ldtkl", `{"bgRelPath": "C:\\art\\bg.png"}`, []Ref{{"C:/art/bg.png", 1, false}}},
	{"class.tmj", `{"objects": [{"type": "file", "template": "paper.tj"}]}`, []Ref{{"paper.tj", 1, false}}},
	{"translations.tmx", "\xff\xfe<\x00t\x00m\x00x\x00/\x00>\x00", nil},
	{"texture.tx", "II*\x00\x08", nil},
	{"config.json", `{"image": "not a map"`, nil},
	{"page.tsx", `export const a = <image source="x"/>`, nil},
}

func TestReferencesAreFoundWithTheirLines(t *testing.T) {
	for _, m := range maps {
		if got, err := Find(m.name, []byte(m.text)); err != nil || !slices.Equal(got, m.want) {
			t.Errorf("%s: got %v, %v; want %v", m.name, got, err, m.want)
		}
	}
}

func TestAHalfWrittenMapIsAnError(t *testing.T) {
	for name, text := range map[string]string{"a.tmx": "<map><layer>", "b.tmx": "", "a.ldtk": `{"levels": [`, "a.tmj": strings.Repeat("[", 1000)} {
		if _, err := Find(name, []byte(text)); err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func FuzzFind(f *testing.F) {
	for _, m := range maps {
		f.Add(m.name, []byte(m.text))
	}
	f.Fuzz(func(t *testing.T, name string, data []byte) {
		refs, _ := Find(name, data)
		for _, ref := range refs {
			if ref.Path == "" || ref.Line < 1 || !MayRefer(name) {
				t.Fatalf("%q gave %+v", name, ref)
			}
		}
	})
}
