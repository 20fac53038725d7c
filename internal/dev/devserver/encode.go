package devserver

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
)

// An indexText is an index as JSON.
type indexText struct {
	release.Object
	data []byte
}

// An encoder writes one index after another, and copies the text of each concept that
// has not changed.
type encoder struct {
	concepts []release.Concept
	texts    [][]byte
	size     int
}

// encode also returns the names of the concepts that differ from the last index's.
func (e *encoder) encode(x *release.Index) (text *indexText, changed, removed []string, err error) {
	rest := *x
	rest.Concepts, rest.Packs = nil, nil
	frame, err := rest.Encode()
	if err != nil {
		return nil, nil, nil, err
	}
	// With no packs, the list of concepts comes last.
	opening := frame[:bytes.LastIndexByte(frame, ']')]
	data := append(make([]byte, 0, e.size+e.size/64+len(frame)), opening...)
	ends, old := make([]int, len(x.Concepts)), 0
	for i := range x.Concepts {
		c := &x.Concepts[i]
		for ; old < len(e.concepts) && e.concepts[old].Name < c.Name; old++ {
			removed = append(removed, e.concepts[old].Name)
		}
		var item []byte
		if old < len(e.concepts) && e.concepts[old].Name == c.Name {
			if sameConcept(&e.concepts[old], c) {
				item = e.texts[old]
			}
			old++
		}
		if item == nil {
			if item, err = json.Marshal(c); err != nil {
				return nil, nil, nil, err
			}
			changed = append(changed, c.Name)
		}
		if i > 0 {
			data = append(data, ',')
		}
		data = append(data, item...)
		ends[i] = len(data)
	}
	for _, c := range e.concepts[old:] {
		removed = append(removed, c.Name)
	}
	data = append(data, frame[len(opening):]...)

	e.concepts, e.texts, e.size = x.Concepts, make([][]byte, len(ends)), len(data)
	for i, start := 0, len(opening); i < len(ends); i++ {
		e.texts[i], start = data[start:ends[i]], ends[i]+len(",")
	}
	return &indexText{release.Object{SHA256: release.Sum(data), Size: int64(len(data))}, data}, changed, removed, nil
}

func sameConcept(a, b *release.Concept) bool {
	return a.Template == b.Template && a.Core == b.Core && slices.Equal(a.Bundles, b.Bundles) && slices.Equal(a.Needs, b.Needs) &&
		slices.EqualFunc(a.Variants, b.Variants, func(v, w release.Variant) bool {
			return v.SHA256 == w.SHA256 && v.Zstd == w.Zstd && slices.Equal(v.Patches, w.Patches) && (len(v.When)+len(w.When) == 0 || maps.Equal(v.When, w.When))
		})
}
