package index_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/testing/testenv"
)

const hash = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"

const plain = `[
 {"concept": "café", "concrete-asset": "/img/{language}/a b.png", "bundle": "menu"},
 {"concept": "ui/theme", "concrete-asset": "music/theme.ogg", "size": 812004, "sha256": "` + hash + `"},
 {"concept": "logo", "concrete-asset": [{"lang": "pt-BR", "quality": "high", "asset": "pt/logo.png"}, {"lang": "en", "asset": "en/logo.png"}]}
]`

const manifest = `{
 "assetRoot": "./media/", "autoDownload": true,
 "bundles": [{"name": "core", "contents": ["menu.ogg", "f/{x}.png"]}, {"name": "forest", "contents": ["f/trees.png", "menu.ogg"]}]
}`

func parse(t testing.TB, text string) *index.Index {
	t.Helper()
	x, err := index.Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return x
}

func resolver(t testing.TB, x *index.Index, p index.Profile) *index.Resolver {
	t.Helper()
	r, err := x.For(p)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// dump lists all that an index says to one player.
func dump(x *index.Index) string {
	var b strings.Builder
	r, _ := x.For(index.Profile{Language: "pt-BR", Quality: "high"})
	for name := range x.Concepts("") {
		v, err := r.Resolve(name)
		if err != nil {
			fmt.Fprintln(&b, name, err)
			continue
		}
		digest, _ := v.Digest()
		fmt.Fprintf(&b, "%s %s %d %.2x\n", name, v.Path(), v.Size(), digest)
	}
	for _, bundle := range x.Bundles() {
		members, _ := x.Members(bundle.Name)
		fmt.Fprintln(&b, bundle, members)
	}
	return b.String()
}

var dumps = map[string]string{
	plain: "café /img/pt-BR/a%20b.png -1 0000\nlogo pt/logo.png -1 0000\nui/theme music/theme.ogg 812004 9f86\n{menu false} [café]\n",
	manifest: "f/trees.png ./media/f/trees.png -1 0000\nf/{x}.png ./media/f/%7Bx%7D.png -1 0000\nmenu.ogg ./media/menu.ogg -1 0000\n" +
		"{core true} [menu.ogg f/{x}.png]\n{forest true} [f/trees.png menu.ogg]\n",
}

func inUTF16(order binary.AppendByteOrder, mark string) func(string) string {
	return func(s string) string {
		var out []byte
		for _, unit := range utf16.Encode([]rune(mark + s)) {
			out = order.AppendUint16(out, unit)
		}
		return string(out)
	}
}

func replace(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }

func TestAnIndexAsPeopleTypeItMeansTheSame(t *testing.T) {
	for name, retype := range map[string]func(string) string{
		"clean":             replace(),
		"BOM":               func(s string) string { return "\ufeff" + s },
		"CRLF":              replace("\n", "\r\n"),
		"CR, with comments": replace("\n", " // note\r"),
		"UTF-16 LE":         inUTF16(binary.LittleEndian, "\ufeff"),
		"UTF-16 BE":         inUTF16(binary.BigEndian, "\ufeff"),
		"comments":          func(s string) string { return "/* \"[[ */" + replace("\n", " // it's \"[\n")(s) + "// the end" },
		"trailing commas":   replace(`"}`, `",}`, "}\n]", "},\n]", `"]`, `",]`),
		"key case":          replace(`"concept"`, `"Concept"`, "concrete-asset", "concreteAsset", "assetRoot", "asset_root", `"lang"`, `"Language"`, "sha256", "SHA-256", "contents", "CONTENTS"),
		"full-width keys":   replace(`"lang"`, `"ｌａｎｇ"`, "sha256", "ｓｈａ２５６"),
		"backslashes":       replace("music/", `music\\`, "ui/", `ui\\`, "f/t", `f\\t`, "./media/", `.\\media`),
		"spaces":            replace(`: "`, `: " `, `",`, ` ",`, `"size"`, `" size "`, "{language}", "{ language }"),
		"angle brackets":    replace("{language}", "<Language>"),
		"upper-case hash":   replace(hash, "SHA256:"+strings.ToUpper(hash)),
		"values in quotes":  replace("812004", `"812004"`, "true", `"True"`),
		"size as a float":   replace("812004", "8.12004e5"),
		"decomposed accent": replace("é", "e\u0301"),
		"POSIX locale":      replace("pt-BR", "pt_br.UTF-8", "high", "High"),
		"other tools' keys": replace(`{"concept"`, `{"id": [1, {}], "size": null, "concept"`, `{"lang"`, `{"comment": "x", "width": 3, "lang"`),
	} {
		for text, want := range dumps {
			x, err := index.Parse([]byte(retype(text)))
			if err != nil {
				t.Errorf("%s: %v", name, err)
			} else if got := dump(x); got != want {
				t.Errorf("%s: got\n%swant\n%s", name, got, want)
			}
		}
	}
}

func TestABadIndexGetsItsLineAndCause(t *testing.T) {
	entry := func(members string) string { return "[\n{\"concept\": \"a\", " + members + "}]" }
	for text, want := range map[string]string{
		"":                         "empty",
		"<!doctype html>":          "HTML",
		"42":                       "not an index",
		`{"assets": []}`:           "not an index",
		"[\n\"caf\xe9\"]":          "line 2: the text is not UTF-8",
		"[\x00]\x00":               "save the file as UTF-8",
		"[\n{\"concept\": \"a\"":   "unexpected EOF",
		"[\n\n7]":                  "line 3: want an object",
		strings.Repeat("[", 1e6):   "nested deeper than the limit of 64",
		"[\n{\"asset\": \"a\"}]":   `line 2: the entry has no "concept"`,
		entry(`"path": "x"`):       `line 2: concept "a" has no "concrete-asset"`,
		entry(`"Concept": "b"`):    `line 2: "Concept" is given twice`,
		entry(`"asset": "a\b"`):    `write each \ as \\`,
		entry(`"asset": "a\icon"`): `write each \ as \\`,
		entry(`"asset": " "`):      "line 2: the path is empty",
		entry(`"asset": []`):       "lists no variant",

		entry(`"asset": "C:\\art\\a.png"`):                                    "local drive",
		entry(`"asset": "ftp://h/a"`):                                         "not an http",
		entry(`"asset": "https://{language}.h/a"`):                            "variable in its host",
		entry(`"asset": "x", "size": "1,024"`):                                `line 2: size "1,024" is not a whole number`,
		entry(`"asset": "x", "size": "1.000"`):                                "not a whole number",
		entry(`"asset": "x", "size": -1`):                                     "not a whole number",
		entry(`"asset": "x", "sha256": "abc"`):                                "want 64 hexadecimal digits",
		entry(`"asset": "{quality}/x", "size": 1`):                            "list its variants",
		entry(`"asset": [{"asset": "x"}], "size": 1`):                         "on each of them",
		entry(`"asset": [{"lang": ["en"], "asset": "x"}]`):                    "must be text",
		entry(`"asset": "` + strings.Repeat("x", 5000) + `"`):                 "longer than the limit",
		entry("\"asset\": \"x\"},\n\n{\"concept\": \" a\", \"asset\": \"y\""): `line 4: duplicate concept "a": it is also on line 2`,

		entry("\"asset\": [{\"lang\": \"pt_BR\", \"asset\": \"x\"},\n{\"lang\": \"PT-br\", \"asset\": \"y\"}]"): "line 3: concept \"a\" has a duplicate variant",
		"{\"bundles\": [{\"name\": \"a\", \"contents\": []},\n{\"name\": \"a\", \"contents\": []}]}":            `line 2: duplicate bundle "a"`,
		`{"bundles": [{"name": "a"}]}`:          `needs "contents"`,
		`{"bundles": [], "autoDownload": "ja"}`: "true or false",

		`{"format": 2, "concepts": {}}`:                    "format version 2",
		`{"format": 2, "bundles": [], "things": []}`:       "format version 2",
		`{"format": 1, "channel": "live"}`:                 "if this is a head, remove any comments",
		`{"format": 1, "concepts": [{"name": "a"}]}`:       "no variant",
		built(`"needs": ["b"],`, ""):                       `unknown concept "b"`,
		built(`"bundles": ["b"],`, ""):                     `undeclared bundle "b"`,
		built("", `"splits": [{"variable": "s"}],`):        "no arm with a weight",
		built("", `"packs": [{"steps": [1]}],`):            "does not exist",
		built("", `"packs": [{"size": 9, "steps": [0]}],`): "its members have 4",
	} {
		if _, err := index.Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.100s\ngot %v, want %q", text, err, want)
		}
	}
}

// The entries are not valid, so the limit is reported only if it is checked before any is read.
func TestTooManyConceptsAreRefusedBeforeAnyIsRead(t *testing.T) {
	testenv.Slow(t)
	const limit = 4_000_000
	halves := [2][]byte{}
	for i := range limit + 1 {
		halves[i%2] = append(strconv.AppendInt(halves[i%2], int64(i), 10), ',')
	}
	for _, c := range []struct{ text, want string }{
		{"[" + strings.Repeat("0,", limit) + "0] // a comment", "limit of 4000000 concepts"},
		{`{"format": 1, "concepts": [` + strings.Repeat("{},", limit) + "{}]}", "limit of 4000000 concepts"},
		{fmt.Sprintf(`{"bundles": [{"contents": [%s0]}, {"contents": [%s0]}]}`, halves[0], halves[1]), "limit of 4000000 concepts"},
		{"[" + strings.Repeat("0,", limit-1) + "0]", "want an object"},
	} {
		if _, err := index.Parse([]byte(c.text)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.30s: got %v, want %q", c.text, err, c.want)
		}
	}
}

func built(concept, top string) string {
	return `{"format": 1, ` + top + ` "concepts": [{"name": "a", ` + concept + ` "variants": [{"sha256": "` + hash + `", "size": 4}]}]}`
}

func TestABuiltIndexIgnoresUnknownFields(t *testing.T) {
	if got, want := dump(parse(t, built(`"later": {},`, `"later": [1],`))), "a objects/9f/"+hash+" 4 9f86\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDeliveryGivesAnObjectsFileAndPack(t *testing.T) {
	a := release.Object{SHA256: release.Digest{0xa}, Size: 100, Zstd: release.Encoded{Size: 40, Tag: release.Tag{1}}}
	b := release.Object{SHA256: release.Digest{0xb}, Size: 7, Patches: []release.Patch{{From: a.SHA256, Encoded: release.Encoded{Size: 3, Tag: release.Tag{2}}}}}
	source := release.Index{Packs: []release.Pack{{SHA256: release.Digest{0xc}, Size: 47}}}
	source.Packs[0].SetMembers([]int{1, 0})
	for i, o := range []release.Object{a, b, a} {
		source.Concepts = append(source.Concepts, release.Concept{Name: fmt.Sprint(i), Variants: []release.Variant{{Object: o}}})
	}
	text, err := source.Encode()
	if err != nil {
		t.Fatal(err)
	}
	r, zeros := resolver(t, parse(t, string(text)), index.Profile{}), strings.Repeat("0", 62)
	ofA := index.Delivery{Path: "objects/0a/0a" + zeros + ".01000000.zst", Size: 40, Compressed: true, Pack: "packs/0c" + zeros, PackSize: 47, PackOffset: 7}
	ofB := index.Delivery{Path: "objects/0b/0b" + zeros, Size: 7, Pack: ofA.Pack, PackSize: 47}
	for i, want := range []index.Delivery{ofA, ofB, ofA} {
		if v, _ := r.Resolve(fmt.Sprint(i)); fmt.Sprint(v.Delivery()) != fmt.Sprint(want) {
			t.Errorf("got %+v\nwant %+v", v.Delivery(), want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{plain, manifest, built(`"needs": ["a"],`, `"packs": [{"size": 4, "steps": [0]}],`), "[/**/]//"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		x, err := index.Parse(data)
		if err != nil {
			return
		}
		exercise(x)
		if names := slices.Collect(x.Concepts("")); !slices.IsSorted(names) || len(slices.Compact(names)) != x.Len() {
			t.Errorf("concepts %q", names)
		}
		r := resolver(t, x, index.Profile{})
		for name := range x.Concepts("") {
			if _, err := r.Variants(name); err != nil {
				t.Errorf("the index lists %q: %v", name, err)
			}
		}
	})
}
