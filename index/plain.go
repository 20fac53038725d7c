package index

import (
	"cmp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/jsontext"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/table"
	"github.com/satchel/satchel/internal/format/urlpath"
)

// remarks are the keys of a listed variant that are not taken for variables.
var remarks = []string{"comment", "note", "description", "type", "mime", "md5", "sha1", "crc", "hash", "etag"}

func parsePlain(root jsontext.Value) (*table.Source, error) {
	d := newDraft(table.Plain)
	var f plainFields
	for entry := range root.Elements() {
		f = plainFields{}
		if err := d.addPlain(entry, &f); err != nil {
			return nil, err
		}
	}
	return d.finish(func(first, second uint32) error {
		entries := slices.Collect(root.Elements())
		return entries[second].Errorf("duplicate concept %q: it is also on line %d", d.Concepts[first].Name, entries[first].Line())
	})
}

// plainFields are the keys of an entry, or of one of its listed variants.
type plainFields struct{ concept, asset, size, sha256, bundle jsontext.Value }

func (f *plainFields) field(key []byte) *jsontext.Value {
	switch string(key) {
	case "concept":
		return &f.concept
	case "concreteasset", "concreteassets", "asset":
		return &f.asset
	case "size":
		return &f.size
	case "sha256":
		return &f.sha256
	case "bundle", "bundles":
		return &f.bundle
	}
	return nil
}

func (d *draft) addPlain(entry jsontext.Value, f *plainFields) error {
	if err := readFields(entry, f.field, nil); err != nil {
		return err
	}
	if !f.concept.Exists() {
		return entry.Errorf(`the entry has no "concept"`)
	}
	name, err := readName(f.concept, "the concept")
	if err != nil {
		return err
	}
	c := table.SourceConcept{Name: name}
	switch {
	case !f.asset.Exists():
		return entry.Errorf(`concept %q has no "concrete-asset"`, name)
	case f.asset.IsArray():
		if f.size.Exists() || f.sha256.Exists() {
			return entry.Errorf(`concept %q lists variants: put "size" and "sha256" on each of them`, name)
		}
		c.Variants, err = d.readVariants(name, f.asset)
	default:
		c.Variants = make([]table.SourceVariant, 1)
		c.Variants[0], err = d.readVariant(name, f)
	}
	if err != nil {
		return err
	}
	n, err := d.add(c)
	if err != nil {
		return entry.Errorf("%w", err)
	}
	return d.joinBundles(n, f.bundle)
}

func (d *draft) readVariants(concept string, list jsontext.Value) ([]table.SourceVariant, error) {
	var variants []table.SourceVariant
	seen := map[uint32]jsontext.Value{}
	for item := range list.Elements() {
		var f plainFields
		when, err := readConditions(item, &f)
		if err != nil {
			return nil, err
		}
		if !f.asset.Exists() {
			return nil, item.Errorf(`a variant of concept %q has no "asset"`, concept)
		}
		v, err := d.readVariant(concept, &f)
		if err != nil {
			return nil, err
		}
		v.Selector = d.selector(when)
		if first, ok := seen[v.Selector]; ok {
			return nil, item.Errorf("concept %q has a duplicate variant for %s: it is also on line %d",
				concept, cmp.Or(describe(when), "every player"), first.Line())
		}
		seen[v.Selector] = item
		if variants = append(variants, v); len(variants) > maxVariants {
			break // add reports it
		}
	}
	if len(variants) == 0 {
		return nil, list.Errorf("concept %q lists no variant", concept)
	}
	return variants, nil
}

// readConditions reads a listed variant into f, and returns its other keys as variables.
func readConditions(item jsontext.Value, f *plainFields) (map[string]string, error) {
	when := map[string]string{}
	var conflict error
	err := readFields(item, f.field, func(key, value jsontext.Value) {
		name := urlpath.VariableName(key.Text())
		if release.IsStandard(name) && value.Exists() && !value.IsString() {
			conflict = value.Errorf("%q must be text in quotes, not %.40s", key.Text(), value.Raw())
		}
		if !value.IsString() || strings.IndexAny(name, "_$/#") == 0 || slices.Contains(remarks, name) {
			return
		}
		if earlier, ok := when[name]; ok && earlier != value.Text() {
			conflict = key.Errorf("%q is given twice, with different values", name)
		}
		when[name] = value.Text()
	})
	return when, cmp.Or(err, conflict)
}

func (d *draft) readVariant(concept string, f *plainFields) (v table.SourceVariant, err error) {
	if v.Path, err = readPath(f.asset); err != nil {
		return v, err
	}
	if v.Object, err = readObject(f.size, f.sha256); err != nil {
		return v, err
	}
	v.Flags = d.pathFlags(v.Path)
	if v.Flags != 0 && (v.Object.Size >= 0 || v.Object.SHA256 != release.Digest{}) {
		return v, f.asset.Errorf(`concept %q: a path with a variable names several files, so it cannot have a "size" or "sha256": list its variants instead`, concept)
	}
	return v, nil
}

func readPath(v jsontext.Value) (string, error) {
	if !v.IsString() {
		return "", v.Errorf("a path must be text in quotes, not %.40s", v.Raw())
	}
	text, err := readText(v, "the path")
	if err != nil {
		return "", err
	}
	path, err := urlpath.Clean(text)
	if err != nil {
		return "", v.Errorf("%w", err)
	}
	return path, nil
}

// joinBundles adds a concept to the bundle, or list of bundles, that its entry
// names. Other values may be another tool's, and are ignored.
func (d *draft) joinBundles(concept uint32, v jsontext.Value) error {
	if !v.Exists() {
		return nil
	}
	for _, item := range append(slices.Collect(v.Elements()), v) {
		if !item.IsString() || item.Text() == "" {
			continue
		}
		name, err := readName(item, "the bundle")
		if err != nil {
			return err
		}
		b, _ := d.bundle(name)
		b.Concepts = append(b.Concepts, concept)
	}
	return nil
}
