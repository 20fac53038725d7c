package loader

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"

	"github.com/satchel/satchel/internal/client/view"
)

// A Fingerprint stands for the exact bytes of some content. Before a lockstep match,
// peers compare Sum; if that differs, they exchange the whole value and call Diff.
type Fingerprint struct {
	// Sum is 32 hexadecimal digits.
	Sum string `json:"sum"`

	// Concepts maps each concept to the start of its object's SHA-256, in hexadecimal.
	Concepts map[string]string `json:"concepts"`
}

// Fingerprint returns the fingerprint of content as the profile gets it, dependencies
// and overrides included. Peers whose language or quality may differ leave such concepts out of it.
//
// With hashes in the index it downloads nothing. Without, it reads the content.
func (l *Loader) Fingerprint(ctx context.Context, c Content) (Fingerprint, error) {
	v, concepts, err := l.expand(ctx, c)
	if err != nil {
		return Fingerprint{}, err
	}
	f := Fingerprint{Concepts: map[string]string{}}
	for _, concept := range v.WithNeeds(concepts) {
		digest, err := l.locator.Digest(ctx, v, concept)
		if err != nil {
			return Fingerprint{}, view.ForConcept(concept, err)
		}
		f.Concepts[concept] = hex.EncodeToString(digest[:16])
	}
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(f.Concepts)) {
		fmt.Fprintf(sum, "%d:%s%s", len(name), name, f.Concepts[name])
	}
	f.Sum = hex.EncodeToString(sum.Sum(nil)[:16])
	return f, nil
}

// Diff returns the concepts that differ between two fingerprints, or that only one has, sorted.
func (f Fingerprint) Diff(other Fingerprint) []string {
	var names []string
	for _, side := range []Fingerprint{f, other} {
		for name := range side.Concepts {
			if f.Concepts[name] != other.Concepts[name] {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
