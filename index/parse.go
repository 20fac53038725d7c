package index

import (
	"errors"
	"fmt"

	"github.com/satchel/satchel/internal/format/jsontext"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/table"
)

// Parse reads a plain index, a bundle manifest, or the index of a built release.
// It accepts comments, trailing commas, and UTF-8 or UTF-16 with a byte order mark.
// An error names the line and the cause. The result does not refer to data.
func Parse(data []byte) (*Index, error) {
	if len(data) > release.MaxIndexSize {
		return nil, fmt.Errorf("the index has %d bytes, which is larger than the limit of %d bytes", len(data), release.MaxIndexSize)
	}
	root, err := jsontext.Parse(data)
	if errors.Is(err, jsontext.ErrTooManyItems) {
		return nil, errTooManyConcepts
	}
	if err != nil {
		return nil, err
	}
	source, err := parseByKind(root)
	if err != nil {
		return nil, err
	}
	t, err := table.Compile(source)
	if err != nil {
		return nil, err
	}
	return newIndex(t), nil
}

func parseByKind(root jsontext.Value) (*table.Source, error) {
	if root.IsArray() {
		return parsePlain(root)
	}
	var format, concepts, bundles, assetRoot, autoDownload jsontext.Value
	err := readFields(root, func(key []byte) *jsontext.Value {
		return map[string]*jsontext.Value{
			"format": &format, "concepts": &concepts, "bundles": &bundles, "assetroot": &assetRoot, "autodownload": &autoDownload,
		}[string(key)]
	}, nil)
	switch {
	case !root.IsObject():
	case err != nil:
		return nil, err
	case bundles.Exists() && (assetRoot.Exists() || !format.Exists()):
		return parseManifest(bundles, assetRoot, autoDownload)
	case format.Exists():
		return parseBuilt(root, format, concepts)
	}
	return nil, errors.New(`not an index: want a list of {"concept", "concrete-asset"} entries, an object with "bundles", or a built release`)
}
