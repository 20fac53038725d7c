package index

import (
	"bytes"
	"encoding/json"
	"strconv"
	"unicode/utf8"

	"github.com/satchel/satchel/internal/format/release"
)

// decodeConcept is json.Unmarshal for valid JSON. It reads the form that a development
// server writes by itself, several times as fast, because a game that follows one parses
// the whole index at every save.
func decodeConcept(raw []byte, c *release.Concept) error {
	if r := (compactReader{rest: raw, ok: true}); r.concept(c) {
		return nil
	}
	*c = release.Concept{}
	return json.Unmarshal(raw, c)
}

// A compactReader reads JSON with no spaces or escapes, and members in their usual order.
// At anything else ok becomes false.
type compactReader struct {
	rest []byte
	ok   bool
}

func (r *compactReader) concept(c *release.Concept) bool {
	r.expect(`{"name":`)
	c.Name = string(r.text())
	if r.take(`,"template":`) {
		c.Template = string(r.text())
	}
	c.Core = r.take(`,"core":true`)
	if r.take(`,"bundles":[`) {
		c.Bundles = r.texts()
	}
	if r.take(`,"needs":[`) {
		c.Needs = r.texts()
	}
	for r.expect(`,"variants":[`); r.ok && (c.Variants == nil || r.take(",")); {
		c.Variants = append(c.Variants, r.variant())
	}
	r.expect("]}")
	return r.ok
}

func (r *compactReader) variant() (v release.Variant) {
	if r.expect("{"); r.take(`"when":{`) {
		for v.When = map[string]string{}; len(v.When) == 0 || r.take(","); {
			name := string(r.text())
			r.expect(":")
			v.When[name] = string(r.text())
		}
		r.expect("},")
	}
	r.expect(`"sha256":`)
	digestErr := v.SHA256.UnmarshalText(r.text())
	r.expect(`,"size":`)
	digits, rest, _ := bytes.Cut(r.rest, []byte("}"))
	digits, scale, scaled := bytes.Cut(digits, []byte(`,"scale":`))
	if scaled {
		var err error
		v.Scale, err = strconv.ParseFloat(string(scale), 64)
		r.ok = r.ok && err == nil
	}
	if r.ok = r.ok && digestErr == nil && !bytes.ContainsRune(digits, ','); r.ok {
		size, err := strconv.ParseInt(string(digits), 10, 64)
		v.Size, r.rest, r.ok = size, rest, err == nil
	}
	return v
}

func (r *compactReader) texts() (list []string) {
	for list == nil || r.take(",") {
		list = append(list, string(r.text()))
	}
	r.expect("]")
	return list
}

func (r *compactReader) text() (text []byte) {
	r.expect(`"`)
	text, r.rest, _ = bytes.Cut(r.rest, []byte(`"`))
	r.ok = r.ok && bytes.IndexByte(text, '\\') < 0 && utf8.Valid(text)
	return text
}

func (r *compactReader) take(prefix string) bool {
	found := r.ok && len(r.rest) >= len(prefix) && string(r.rest[:len(prefix)]) == prefix
	if found {
		r.rest = r.rest[len(prefix):]
	}
	return found
}

func (r *compactReader) expect(prefix string) { r.ok = r.take(prefix) }
