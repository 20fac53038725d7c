package references

import (
	"slices"
	"strings"
	"testing"

	"howett.net/plist"
)

type dict = map[string]any

func binaryPlist(d dict) string {
	data, _ := plist.Marshal(d, plist.BinaryFormat) // strings and numbers always encode
	return string(data)
}

var maps = []struct {
	name, text string
	want       []Ref
}{
	{"a.TMX", `<?xml version="1.0" encoding="ISO-8859-1"?><map>
		<tileset source="..\t.tsx"/><imagelayer><image source="sky &amp; sea.png"/></imagelayer>
		<object template="o.tx"><property type="file" value="m.ogg"/><property value="text.png"/><property type="file" value=""/></object>
		<tileset source=":/automap-tiles.tsx"/><object template="o.tx"/></map>`,
		[]Ref{{"../t.tsx", 2, false, Fail, `..\t.tsx`}, {"sky & sea.png", 2, false, Fail, ""}, {"o.tx", 3, false, Fail, ""}, {"m.ogg", 3, true, Fail, ""}}},
	{"a.json", "\ufeff" + `{"tiledversion": "1.11", "tilesets": [{"source": "t.tsj"},
		{"image": "i.png"}], "properties": [{"value": "m.ogg", "type": "file"}, {"type": "class", "value": {"image": "no"}}]}`,
		[]Ref{{"t.tsj", 1, false, Fail, ""}, {"i.png", 2, false, Fail, ""}, {"m.ogg", 2, true, Fail, ""}}},
	{"w.ldtk", `{"defs": {"tilesets": [{"relPath": "t.png"}, {"relPath": null}]}, "levels": [{"externalRelPath": "w/1.ldtkl"}]}`,
		[]Ref{{"t.png", 1, false, Fail, ""}, {"w/1.ldtkl", 1, false, Fail, ""}}},
	{"w/1.ldtkl", `{"fieldInstances": [{"__type": "Array<FilePath>", "__value": ["a.ogg", null]}, {"__type": "String", "__value": "no"}], "bgRelPath": "bg.png"}`,
		[]Ref{{"../a.ogg", 1, true, Fail, ""}, {"../bg.png", 1, false, Fail, ""}}},
	{"links.tmx", `<map><property type="file" value="https://example.com/a"/></map>`, nil},
	{"enums.ldtk", `{"defs": {"externalEnums": [{"externalRelPath": "../src/Enums.hx"}]}}`, nil},
	{"w/2.ldtkl", `{"bgRelPath": "C:\\art\\bg.png"}`, []Ref{{"C:/art/bg.png", 1, false, Fail, `C:\art\bg.png`}}},
	{"class.tmj", `{"objects": [{"type": "file", "template": "paper.tj"}]}`, []Ref{{"paper.tj", 1, false, Fail, ""}}},
	{"nested.tmj", `{"properties": [{"name": "door", "type": "class", "value": {"sound": "creak.ogg", "inner": {"image": "none", "deep": {"template": "a.png"}}}},
		{"name": "text", "type": "string", "value": "b.png"}, {"type": "list", "value": [{"type": "file", "value": "c.ogg"}, {"type": "string", "value": "d.ogg"}]}]}`,
		[]Ref{{"a.png", 1, true, Ignore, ""}, {"creak.ogg", 1, true, Ignore, ""}, {"c.ogg", 2, true, Fail, ""}}},
	{"members.tmj", `{"properties": [{"name": "loot", "type": "class", "value": {"tool": {"type": "file", "value": "rusty", "icon": "a.png"}}}]}`,
		[]Ref{{"a.png", 1, true, Ignore, ""}}},
	{"template.json", `{"object": {"properties": [{"type": "file", "value": "a.ogg"}]}, "tileset": {"source": "t.json"}, "type": "template"}`,
		[]Ref{{"a.ogg", 1, true, Warn, ""}, {"t.json", 1, false, Warn, ""}}},
	{"schema.json", `{"type": "object", "template": "mail.html", "x": {"type": "template"}}`, nil},

	{"ship.gltf", `{"buffers": [{"uri": "ship%20hull.bin"}, {"uri": "data:application/octet-stream;base64,AAAA"}],
		"images": [{"uri": "100%.png", "extras": {"uri": "no"}}, {"bufferView": 1}], "asset": {"uri": "no"}}`,
		[]Ref{{"ship hull.bin", 1, false, Fail, ""}, {"100%.png", 2, false, Fail, ""}}},
	{"ship.glb", "glTF\x02\x00\x00\x00\x00\x00\x00\x00\x1c\x00\x00\x00JSON" + `{"images":[{"uri":"a.png"}]}` + "\xff\x00", []Ref{{"a.png", 1, false, Fail, ""}}},
	{"cut.gltf", `{"buffers": [`, nil},
	{"aseprite.json", `{"frames": {"a 0.aseprite": {"image": "no"}}, "meta": {"image": "C:\\art\\a.png", "layers": [{"image": "no"}]}}`, []Ref{{"a.png", 1, false, Warn, `C:\art\a.png`}}},
	{"pixi.json", `{"frames": [], "meta": {"image": "a-0.png", "related_multi_packs": ["a-1.json"]}}`, []Ref{{"a-0.png", 1, false, Warn, ""}, {"a-1.json", 1, false, Warn, ""}}},
	{"phaser.json", `{"textures": [{"image": "a.png", "frames": []}, {"image": "b.png"}], "meta": {}}`, []Ref{{"a.png", 1, false, Warn, ""}, {"b.png", 1, false, Warn, ""}}},
	{"edited.json", "// by hand\n" + `{"frames": [], "meta": {"image": "a.png",}}`, []Ref{{"a.png", 2, false, Warn, ""}}},
	{"post.json", `{"meta": {"image": "a.png"}}`, nil},
	{"sparrow.xml", `<TextureAtlas imagePath="a.png"/>`, []Ref{{"a.png", 1, false, Warn, ""}}},
	{"text.fnt", "info face=\"Caf\xe9\"\r\npage id=0 file=\"my font_0.png\"\r\npage id=1 file=b.png\r\n", []Ref{{"my font_0.png", 2, false, Warn, ""}, {"b.png", 3, false, Warn, ""}}},
	{"xml.fnt", "<font><info face=\"Caf\xe9\"/><pages><page id=\"0\" file=\"a.png\"/></pages></font>", []Ref{{"a.png", 1, false, Warn, ""}}},
	{"binary.fnt", "BMF\x03\x01\x01\x00\x00\x00?\x03\x0c\x00\x00\x00a.png\x00b.png\x00", []Ref{{"a.png", 1, false, Warn, ""}, {"b.png", 1, false, Warn, ""}}},
	{"font.json", `{"pages": ["a.png"], "chars": [], "common": {}}`, []Ref{{"a.png", 1, false, Warn, ""}}},
	{"spine.atlas", "\r\na.png\r\nsize: 8,8\r\nhead.left\r\n  xy: 0,0\r\rb c.png\r\n", []Ref{{"a.png", 2, false, Fail, ""}, {"b c.png", 7, false, Fail, ""}}},
	{"cocos.plist", "<plist><key>frames</key><key>textureFileName</key>\n<string>a&amp;b.png</string></plist>", []Ref{{"a&b.png", 2, false, Fail, ""}}},
	{"gdx.atlas.txt", "version: 1.x\nC:\\art\\a.png\nsize:8,8\nb.png\n", []Ref{{"a.png", 2, false, Fail, `C:\art\a.png`}}},
	{"defold.atlas", "images {\n  image: \"/a.png\"\n}\n", nil},
	{"hd.plist", "<key>realTextureFileName</key><string>a-hd.png</string><key>textureFileName</key><string>a.png</string>", []Ref{{"a-hd.png", 1, false, Fail, ""}}},
	{"fire.plist", "<key>textureFileName</key><string>a.png</string><key>textureImageData</key><string>H4sI</string>", []Ref{{"a.png", 1, false, Ignore, ""}}},
	{"ui/old.plist", "<key>frames</key>\n<dict>\n<key>a</key>\n<dict>", []Ref{{"old.png", 1, false, Warn, ""}}},
	{"egret.plist", "<key>frames</key><dict><key>a</key><dict/></dict>\n<key>image</key><string>b.png</string>", []Ref{{"b.png", 2, false, Warn, ""}}},
	{"animations.plist", "<key>frames</key><array><string>a.png</string></array>", nil},
	{"binary.plist", binaryPlist(dict{"frames": dict{"a.png": dict{}}, "metadata": dict{"textureFileName": "é&b.png"}}), []Ref{{"é&b.png", 1, false, Fail, ""}}},
	{"unnamed.plist", binaryPlist(dict{"frames": dict{"a.png": dict{"x": 1}}}), []Ref{{"unnamed.png", 1, false, Warn, ""}}},
	{"smoke.plist", binaryPlist(dict{"textureFileName": "a.png", "textureImageData": "H4sI"}), []Ref{{"a.png", 1, false, Ignore, ""}}},
	{"cut.plist", binaryPlist(dict{"textureFileName": "a.png"})[:50], nil},
	{"gdx.pack", "\r\na.png\r\nformat: RGBA8888\r\nhead\r\n  xy: 0, 0\r\n\r\nb.png\r\n", []Ref{{"a.png", 2, false, Fail, ""}, {"b.png", 7, false, Fail, ""}}},
	{"list.pack", "a.png\nb.png\n", nil},
	{"git.pack", "PACK\x00\x00\x00\x02", nil},
	{"Info.plist", "<key>CFBundleName</key><string>a.png</string>", nil},
	{"ship.OBJ", "# mtllib no.mtl\nmtllib my ship #2.mtl\tb.MTL # two\r\nv 0 0 0\n  mtllib \"c d.mtl\"\nusemtl e.mtl\nmtllib plain",
		[]Ref{{"my ship #2.mtl", 2, false, Fail, ""}, {"b.MTL", 2, false, Fail, ""}, {"c d.mtl", 4, false, Fail, ""}, {"plain", 6, false, Fail, ""}}},
	{"compiled.obj", "d\x86\x00\nmtllib a.mtl", nil},
	{"ship.mtl", "newmtl a.png\nmap_Kd -s 1 1 1 -o -.5 0 -clamp on 1 hull.png\n\tmap_Bump -bm 1.000000 t/n.png # normal\nmap_aat on\nrefl -type sphere -mm 0 1 sky.jpg\n" +
		"map_Ks /home/art/s.png\nmap_d \nmap_Ka -s 2 2 2.png\nd 1.0",
		[]Ref{{"1 hull.png", 2, false, Fail, ""}, {"t/n.png", 3, false, Fail, ""}, {"sky.jpg", 5, false, Fail, ""}, {"s.png", 6, false, Fail, "/home/art/s.png"}, {"2.png", 8, false, Fail, ""}}},
	{"after.mtl", "bump a.png -bm 0.5\nmap_Kd -clamp on \"b c.png\" -s 1 1 1 -o 0 0 # tiled\nmap_Ks d -e f.png\nmap_d g.png -imfchan m",
		[]Ref{{"a.png", 1, false, Fail, ""}, {"b c.png", 2, false, Fail, ""}, {"d -e f.png", 3, false, Fail, ""}, {"g.png", 4, false, Fail, ""}}},
	{"book.json", `{"pages": ["Once upon a time"], "chars": []}`, nil},

	{"translations.tmx", "\xff\xfe<\x00t\x00m\x00x\x00/\x00>\x00", nil},
	{"texture.tx", "II*\x00\x08", nil},
	{"config.json", `{"image": "not a map"`, nil},
	{"page.tsx", `export const a = <image source="x"/>`, nil},
}

func TestReferencesAreFoundWithTheirLines(t *testing.T) {
	for _, m := range maps {
		if got, err := Find(m.name, []byte(m.text)); err != nil || !slices.Equal(got.Refs, m.want) {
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
		found, _ := Find(name, data)
		for _, ref := range found.Refs {
			if ref.Path == "" || ref.Line < 1 || !MayRefer(name) {
				t.Fatalf("%q gave %+v", name, ref)
			}
		}
	})
}
