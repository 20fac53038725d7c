package config

import (
	"maps"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/testing/sample"
)

const clean = `default-language = "de"
core = ["menu/new/title.png", "menu/café/art/*.png"]
[[asset]]
files = "locales/{language}/game.po"
[[bundle]]
name = "menu"
auto = true
[[window]]
variable = "season"
value = "winter"
from = 2030-12-01
until = 2031-01-07T09:00:00+01:00
yearly = true
[[split]]
variable = "shop"
arms = { old = 90, new = 10 }
[[generate]]
files = "**/*.png"
scale = { low = 0.25 }
`

func TestRulesKeepTheirOrderAndAreInUTC(t *testing.T) {
	m, problems := Parse([]byte(clean))
	sample.Must(t, problems.Err())
	window := release.Window{Variable: "season", Value: "winter", From: time.Date(2030, 12, 1, 0, 0, 0, 0, time.UTC), Until: time.Date(2031, 1, 7, 8, 0, 0, 0, time.UTC), Yearly: true}
	arms := []release.Arm{{Value: "old", Weight: 90}, {Value: "new", Weight: 10}}
	if m.Windows[0] != window || !reflect.DeepEqual(m.Splits[0].Arms, arms) {
		t.Errorf("got %v and %v", m.Windows, m.Splits)
	}
}

func toUTF16(text string, bigEndian bool) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if bigEndian {
			unit = unit<<8 | unit>>8
		}
		out = append(out, byte(unit), byte(unit>>8))
	}
	return string(out)
}

func TestAManifestAsPeopleTypeItEqualsTheCleanOne(t *testing.T) {
	want, _ := Parse([]byte(clean))
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"BOM":                 "\ufeff" + clean,
		"CRLF":                replace("\n", "\r\n"),
		"CR":                  replace("\n", "\r"),
		"UTF-16":              toUTF16("\ufeff"+clean, false),
		"UTF-16 BE":           toUTF16("\ufeff"+clean, true),
		"key case":            replace("default-language", "DefaultLanguage", "[[asset]]", "[[Asset]]", "files", "FILES", "low", "Low"),
		"variable case":       replace(`"season"`, `"Season"`),
		"underscores":         replace("default-language", "default_language"),
		"backslashes":         replace("/", `\`),
		"doubled backslashes": replace("/", `\\`),
		"decomposed accents":  replace("é", "e\u0301"),
		"stray spaces":        replace(`"de"`, `" de "`, `"menu"`, `"menu "`, `game.po"`, `game.po "`),
		"non-breaking spaces": replace(" = ", "\u00a0=\u00a0"),
		"a locale":            replace(`"de"`, `"DE.UTF-8"`),
		"quoted values":       replace("true", `"true"`, "90", `"90"`, "2030-12-01", `"2030-12-01"`, "0.25", `"0.25"`),
		"trailing commas":     replace(`.png"]`, `.png",]`, "10 }", "10, }"),
		"leading dot":         replace(`"locales`, `"./locales`),
		"single brackets":     replace("[[bundle]]", "[bundle]"),
		"comments":            replace("auto = true", `auto = true # it's "C:\x"`),
	} {
		if got, problems := Parse([]byte(text)); len(problems) > 0 || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v\n got %+v\nwant %+v", name, problems, got, want)
		}
	}
}

func TestProblemsNameTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"\ncoer = []":                      `:2: unknown key "coer": the keys here are allow-secrets, asset, bundle, core`,
		"core = []\nCORE = []":             ":2: CORE is already set on line 1",
		"\n\ncore = [\"a\"\nexclude = 1":   ":4: not valid TOML",
		"core = [\n\"a\",\n\"../b\"]":      `:3: "../b"`,
		"format = 2":                       "update Satchel",
		"core = \"a/{b\"":                  "a brace has no partner",
		"core = \"[z-a]\"":                 "[range]",
		"# caf\xe9":                        "line 1: the text is not UTF-8",
		"languages = [\"not a language\"]": "not a language",
		"min-client-version = \"new\"":     "is not a version",
		"[[asset]]\nconcept = \"a\"":       ":1: [[asset]] lacks the key files",

		"[[asset]]\nfiles = \"a\"\nconcept = \"*\"":                                      ":3: concept \"*\": it has more *",
		"[[bundle]]\nname = \"a\"\n[[bundle]]\nname = \"A\"":                             ":4: there is already a bundle",
		"[[generate]]\nfiles = \"a\"\ncommand = \"cp a b\"":                              ":3: command must be a list",
		"[[generate]]\nfiles = \"a\"\nscale = { tiny = 0.5 }":                            `"tiny" is not a quality`,
		"[[generate]]\nfiles = \"a\"\nscale = { low = 50 }":                              "at most 1",
		"[[split]]\nvariable = \"language\"\narms = { de = 1 }":                          "a rule cannot set it",
		"[[split]]\nvariable = \"user\"\narms = { a = 1 }":                               "a rule cannot set it",
		"[[bundle]]\nname = \"a\"\ncore = \"a\"":                                         ":3: core is not a key of [[bundle]]: move it above",
		"[[bundle]]\nname = \"a\"\ncolor = \"a\"":                                        ":3: unknown key \"color\": the keys here are auto, budget, include, locked, name, open",
		toUTF16("core = []", true):                                                       "save the file as UTF-8",
		"[[window]]\nvariable='a'\nvalue='b'\nfrom=2030-02-01\nyearly=true":              "needs from and until",
		"window=[{variable='a',value='b',from=2030-02-01,until=2031-02-02,yearly=true}]": "at most a year apart",
		"\ncore = [“a”]":                                                                 ":2: not valid TOML: “ is a typographic quote",
		"[[generate]]\nfiles = \"a\"\ncommand = [\"cp {input} {output}\"]":               ":3: command must be a list",
		"[[generate]]\nfiles = \"a\"\ncommand = [\"cp\", \"{outpt}\"]":                   ":3: nothing fills in {outpt}: did you mean {output}?",
		"[[split]]\nvariable = \"a\"\narms = { b = 0 }":                                  "a weight above 0",
		"[[window]]\nvariable=\"a\"\nvalue=\"b\"\nfrom=\"01/02/2030\"":                   ":4: from must be a date",
		"[[window]]\nvariable=\"a\"\nvalue=\"b\"\nfrom=2030-02-01\nuntil=2030-01-01":     "never opens",
	} {
		_, problems := Parse([]byte(text))
		sample.WantError(t, problems.Err(), want)
	}
}

func TestAVariableThatIsNearlyAKnownOneGetsAWarning(t *testing.T) {
	for name, meant := range map[string]string{
		"lagnuage": "language", "languages": "language", "platfrm": "platform", "seeson": "season", "season": "", "skin": "", "ship": "",
	} {
		_, problems := Parse([]byte(clean + "[[asset]]\nfiles = '{" + name + "}/*'"))
		sample.Must(t, problems.Err())
		if meant == "" && len(problems) > 0 || meant != "" && !strings.Contains(problems.Error(), "did you mean "+meant) {
			t.Errorf("{%s} gave %v", name, problems)
		}
	}
}

func TestLimitsAreRefused(t *testing.T) {
	for _, text := range []string{strings.Repeat("#", MaxSize+1), "core = " + strings.Repeat("[", 500_000), "core = " + strings.Repeat("[", 50) + strings.Repeat("]", 50)} {
		if _, problems := Parse([]byte(text)); problems.Err() == nil {
			t.Errorf("%.20s... was accepted", text)
		}
	}
}

func TestPatternsGiveConceptsAndVariables(t *testing.T) {
	for _, c := range []struct{ pattern, concept, path, want, when string }{
		{"locales/{language}/game.po", "", "locales/be@tarask/game.po", "locales/game.po", "language=be@tarask"},
		{"<Language>/**", "", "de/a/b.txt", "a/b.txt", "language=de"},
		{"{lang}/{Skin}/*", "", "de/red/a", "a", "language=de skin=red"},
		{"locales/{language}.po", "", "locales/de.po", "locales.po", "language=de"},
		{"*_{language}.png", "", "big_red_pt_BR.png", "big_red.png", "language=pt_BR"},
		{"voice/{language}_*.ogg", "", "voice/de_intro_one.ogg", "voice/intro_one.ogg", "language=de"},
		{"**/*@{quality}.png", "", "a/hero@low.png", "a/hero.png", "quality=low"},
		{"{quality}/{language}/*", "", "low/de/a", "a", "quality=low language=de"},
		{"{language}/a.{language}.txt", "", "de/a.de.txt", "a.txt", "language=de"},
		{"art/**/*.{png,jpg}", "ui/**/*", "art/a/b/c.jpg", "ui/a/b/c", ""},
		{"art/**/*.png", "ui/**/*", "art/c.png", "ui/c", ""},
		{"art", "", "art/a/b", "art/a/b", ""},
		{"a[[]1].tx?", "", "a[1].txt", "a[1].txt", ""},
		{"{language}/a.{language}.txt", "", "de/a.fr.txt", "", ""},
		{"art/{quality}/*", "", "art/shared/a", "", ""},
		{"*_{language}.png", "", "big_tree.png", "", ""},
		{"*.png", "", "a/b.png", "", ""},
		{"art", "", "artist/a", "", ""},
	} {
		p, err := new(Manifest).Compile(c.pattern)
		sample.Must(t, err)
		got, when := "", map[string]string{}
		m, ok := p.Match(c.path)
		for pair := range strings.FieldsSeq(c.when) {
			variable, value, _ := strings.Cut(pair, "=")
			when[variable] = value
		}
		if ok {
			got = m.Name(c.concept)
		}
		if got != c.want || ok && !maps.Equal(m.When, when) {
			t.Errorf("%s on %s: got %q %v, want %q %v", c.pattern, c.path, got, m.When, c.want, when)
		}
	}
}

func TestAValueIsNeverExpandedAgain(t *testing.T) {
	g := Generator{Command: []string{"tool", "--in={Input}", "{unknown}"}}
	got := g.Arguments(map[string]string{"input": "a b;{output}", "output": "x"})
	if want := []string{"tool", "--in=a b;{output}", "{unknown}"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestTheManualsExamplesAreValid(t *testing.T) {
	for _, name := range []string{"reference/manifest.md", "guide/assets.md", "guide/offline.md", "guide/live-operations.md"} {
		page, err := os.ReadFile("../../../docs/" + name)
		sample.Must(t, err)
		examples := strings.Split(string(page), "```toml")[1:]
		for _, example := range examples {
			example, _, _ = strings.Cut(example, "```")
			if _, problems := Parse([]byte(example)); len(problems) > 0 {
				t.Errorf("%s: %v in%s", name, problems, example)
			}
		}
		if len(examples) == 0 {
			t.Errorf("%s has no example", name)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(clean))
	f.Add([]byte(toUTF16(clean, false)))
	f.Add([]byte("[needs]\n'a/*' = ['b']\n[[generate]]\nfiles='a'\ncommand=['b']\neach.language=['de']"))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, problems := Parse(data)
		if m == nil && problems.Err() == nil {
			t.Fatal("no manifest and no problem")
		}
		for _, p := range problems {
			if p.File != FileName || p.Line < 0 || p.Line > len(data) || p.Message == "" {
				t.Fatalf("unusable problem %+v", p)
			}
		}
	})
}

func FuzzTemplate(f *testing.F) {
	f.Add("locales/{language}/**/*.{po,mo}", "text/**/*", "locales/de/a/b.po")
	f.Add("[!a]?_<quality>.*", "", "bb_low.png")
	f.Fuzz(func(t *testing.T, pattern, concept, path string) {
		p, err := new(Manifest).Compile(pattern)
		if err != nil || CheckName(path) != nil || strings.ContainsAny(path, "{}") || p.canName(concept) != nil {
			return
		}
		m, ok := p.Match(path)
		if !ok {
			return
		}
		m.Name(concept)
		filled := m.Template
		for variable, value := range m.When {
			filled = strings.ReplaceAll(filled, "{"+variable+"}", value)
		}
		if filled != path {
			t.Fatalf("the template %q with %v gives %q, not %q", m.Template, m.When, filled, path)
		}
	})
}
