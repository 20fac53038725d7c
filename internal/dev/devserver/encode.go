package devserver

import (
	"bytes"
	"encoding/json"

	"github.com/satchel/satchel/internal/format/release"
)

// An encoder writes one index after another, and copies the text of each concept that
// has not changed.
type encoder struct {
	concepts []release.Concept
	texts    [][]byte
	size     int
}

func (e *encoder) encode(x *release.Index) ([]byte, error) {
	rest := *x
	rest.Concepts, rest.Packs = nil, nil
	frame, err := rest.Encode()
	if err != nil {
		return nil, err
	}
	// With no packs, the list of concepts comes last.
	opening := frame[:bytes.LastIndexByte(frame, ']')]
	data := append(make([]byte, 0, e.size+e.size/64+len(frame)), opening...)
	ends, old := make([]int, len(x.Concepts)), 0
	for i := range x.Concepts {
		c := &x.Concepts[i]
		for old < len(e.concepts) && e.concepts[old].Name < c.Name {
			old++
		}
		var item []byte
		if old < len(e.concepts) && e.concepts[old].Name == c.Name && sameButForObjects(&e.concepts[old], c) && sameObjects(&e.concepts[old], c) {
			item = e.texts[old]
		}
		if item == nil {
			if item, err = json.Marshal(c); err != nil {
				return nil, err
			}
		}
		if i > 0 {
			data = append(data, ',')
		}
		data = append(data, item...)
		ends[i] = len(data)
	}
	data = append(data, frame[len(opening):]...)

	e.concepts, e.texts, e.size = x.Concepts, make([][]byte, len(ends)), len(data)
	for i, start := 0, len(opening); i < len(ends); i++ {
		e.texts[i], start = data[start:ends[i]], ends[i]+len(",")
	}
	return data, nil
}
