package index

import (
	"bytes"
	"errors"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/internal/format/jsontext"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/table"
	"github.com/satchel/satchel/internal/format/urlpath"
)

// A manifestReader reads a bundle manifest, in which each path is a concept.
type manifestReader struct {
	*draft
	root    string // "" or a typed path that ends in a slash
	auto    bool
	numbers map[string]uint32 // a path may be in several bundles
}

func parseManifest(bundles, assetRoot, autoDownload jsontext.Value) (*table.Source, error) {
	m := manifestReader{draft: newDraft(table.Manifest), numbers: map[string]uint32{}}
	var err error
	if assetRoot.Exists() && assetRoot.Text() != "" {
		if m.root, err = readPath(assetRoot); err != nil {
			return nil, err
		}
		m.root = strings.TrimSuffix(m.root, "/") + "/"
	}
	if autoDownload.Exists() {
		if m.auto, err = strconv.ParseBool(autoDownload.Text()); err != nil {
			return nil, autoDownload.Errorf(`"autoDownload" must be true or false, not %.40s`, autoDownload.Raw())
		}
	}
	if !bundles.IsArray() {
		return nil, bundles.Errorf(`"bundles" must be a list of {"name", "contents"} objects`)
	}
	if namesTooManyPaths(bundles) {
		return nil, errTooManyConcepts
	}
	for item := range bundles.Elements() {
		if err := m.addBundle(item); err != nil {
			return nil, err
		}
	}
	return m.finish(func(_, _ uint32) error { return errors.New("duplicate concept") })
}

// namesTooManyPaths counts the distinct paths of all bundles, at a fraction of the time
// and memory that reading them takes.
func namesTooManyPaths(bundles jsontext.Value) bool {
	if bytes.Count(bundles.Raw(), []byte(",")) < maxConcepts {
		return false
	}
	hashes := make(map[uint64]struct{}, maxConcepts+1)
	for bundle := range bundles.Elements() {
		for key, contents := range bundle.Members() {
			if !strings.EqualFold(key.Text(), "contents") {
				continue
			}
			for path := range contents.Elements() {
				hashes[xxhash.Sum64(path.Raw())] = struct{}{}
				if len(hashes) > maxConcepts {
					return true
				}
			}
		}
	}
	return false
}

func (m *manifestReader) addBundle(item jsontext.Value) error {
	var nameField, contents jsontext.Value
	err := readFields(item, func(key []byte) *jsontext.Value {
		return map[string]*jsontext.Value{"name": &nameField, "contents": &contents}[string(key)]
	}, nil)
	if err != nil {
		return err
	}
	if !nameField.Exists() {
		return item.Errorf(`the bundle has no "name"`)
	}
	name, err := readName(nameField, "the bundle's name")
	if err != nil {
		return err
	}
	if !contents.IsArray() {
		return item.Errorf(`bundle %q needs "contents", a list of paths`, name)
	}
	b, isNew := m.bundle(name)
	if !isNew {
		return nameField.Errorf("duplicate bundle %q", name)
	}
	b.Auto = m.auto
	for path := range contents.Elements() {
		n, err := m.addPath(path)
		if err != nil {
			return err
		}
		b.Concepts = append(b.Concepts, n)
	}
	return nil
}

func (m *manifestReader) addPath(v jsontext.Value) (uint32, error) {
	path, err := readPath(v)
	if err != nil {
		return 0, err
	}
	name, err := readName(v, "the path")
	if err != nil {
		return 0, err
	}
	if n, ok := m.numbers[name]; ok {
		return n, nil
	}
	switch path = urlpath.Literal(path); {
	case urlpath.IsAbsolute(path):
	case m.root != "":
		path = m.root + strings.TrimLeft(path, "/")
	}
	variant := table.SourceVariant{Path: path, Flags: m.pathFlags(path), Object: release.Object{Size: -1}}
	n, err := m.add(table.SourceConcept{Name: name, Variants: []table.SourceVariant{variant}})
	if err != nil {
		return 0, v.Errorf("%w", err)
	}
	m.numbers[name] = n
	return n, nil
}
