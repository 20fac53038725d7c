package index

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/format/release"
)

func FuzzAConceptReadsAsWithEncodingJSON(f *testing.F) {
	object := `"sha256":"` + strings.Repeat("ab", 32) + `","size":12`
	usual := `{"name":"é","template":"{language}/a","core":true,"bundles":["x","y"],"needs":["b"],` +
		`"variants":[{"when":{"language":"de","quality":"low"},` + object + `,"scale":0.25},{` + object + `}]}`
	if r := (compactReader{rest: []byte(usual), ok: true}); !r.concept(new(release.Concept)) {
		f.Fatal("the usual form takes the slow way")
	}
	for _, edit := range [][2]string{
		{"", ""}, {"é", `\u00e9`}, {"é", `a\"b`}, {"é", "\xff"}, {":12", ":1e2"}, {":12", ":-1"}, {":12", `:"12"`}, {":12", ":99999999999999999999"},
		{":12", `:12,"zstd":{"size":3,"tag":"00112233"}`}, {`["b"]`, `[]`}, {`"x"`, `null`}, {"abab", "zz"}, {"}]}", `}],"name":"other"}`},
		{"0.25", "1e999"}, {"0.25", "null"}, {"0.25", `1,"x":2`}, {`"quality"`, `"language"`}, {`"language":"de","quality":"low"`, ""},
	} {
		f.Add([]byte(strings.Replace(usual, edit[0], edit[1], 1)))
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		if !json.Valid(raw) {
			return
		}
		var got, want release.Concept
		gotErr, wantErr := decodeConcept(raw, &got), json.Unmarshal(raw, &want)
		if (gotErr == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
			t.Errorf("%s gives %+v, %v; want %+v, %v", raw, got, gotErr, want, wantErr)
		}
	})
}
