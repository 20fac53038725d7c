package destination

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
)

// Files returns every file that the ranges of a head name, each once, in order of path.
func Files(ctx context.Context, r Reader, ranges []release.Range) ([]release.File, error) {
	set := NewFileSet()
	if err := set.Add(ctx, r, ranges); err != nil {
		return nil, err
	}
	return slices.SortedFunc(maps.Values(set.files), func(a, b release.File) int { return cmp.Compare(a.Path, b.Path) }), nil
}

// A FileSet collects the files that releases name. Releases share most of their concepts, so it
// decodes the text of a concept only when it first meets it.
type FileSet struct {
	indexes map[release.Digest]bool

	mu       sync.RWMutex // guards files and concepts while Add runs
	files    map[string]release.File
	concepts map[string]bool // by their text
}

// NewFileSet returns an empty set.
func NewFileSet() *FileSet {
	return &FileSet{indexes: map[release.Digest]bool{}, files: map[string]release.File{}, concepts: map[string]bool{}}
}

// Has reports whether a release names the file.
func (s *FileSet) Has(path string) bool {
	_, ok := s.files[path]
	return ok
}

// Add adds the files of the ranges. After an error the set must not be used.
func (s *FileSet) Add(ctx context.Context, r Reader, ranges []release.Range) error {
	var unread []release.Object
	for _, rng := range ranges {
		s.add(rng.Files())
		if !s.indexes[rng.SHA256] {
			s.indexes[rng.SHA256], unread = true, append(unread, rng.Object)
		}
	}
	return parallel.Each(ctx, parallel.Cores(), unread, func(ctx context.Context, o release.Object) error {
		text, err := ReadObject(ctx, r, o)
		if err != nil {
			return fmt.Errorf("read the index: %w", err)
		}
		rest, err := release.DecodeIndex(s.takeConcepts(text))
		if err != nil {
			return err
		}
		locked, err := LockedFiles(ctx, r, rest)
		s.add(append(rest.Files(), locked...))
		return err
	})
}

func (s *FileSet) add(files []release.File) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range files {
		s.files[f.Path] = f
	}
}

// takeConcepts adds the files of the concepts that it can cut out of an index's text, and returns
// the rest, which is an index too. It cuts before each `,{"name":`, which no JSON string can hold,
// and takes a piece only if that is one whole concept. So any other spelling just stays in the rest.
func (s *FileSet) takeConcepts(text []byte) (rest []byte) {
	start := []byte(`,{"name":`)
	for len(text) > 0 {
		end := bytes.Index(text[1:], start) + 1
		if end == 0 {
			end = len(text)
		}
		if !bytes.HasPrefix(text, start) || !s.takeConcept(text[1:end]) {
			rest = append(rest, text[:end]...)
		}
		text = text[end:]
	}
	return rest
}

func (s *FileSet) takeConcept(text []byte) bool {
	s.mu.RLock()
	known := s.concepts[string(text)]
	s.mu.RUnlock()
	if known {
		return true
	}
	var c release.Concept
	if json.Unmarshal(text, &c) != nil || len(c.Variants) == 0 {
		return false
	}
	s.add((&release.Index{Concepts: []release.Concept{c}}).Files())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.concepts[string(text)] = true
	return true
}
