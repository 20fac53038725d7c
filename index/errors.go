package index

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/satchel/satchel/internal/base/typo"
)

// ErrNoVariant means that a concept exists, but not for this profile.
var ErrNoVariant = errors.New("no variant suits the profile")

// ErrLocked means that a bundle exists, but that its concepts do not until its key is given.
var ErrLocked = errors.New("locked")

// An UnknownError reports a concept or bundle that the index does not have.
// It matches [fs.ErrNotExist].
type UnknownError struct {
	Name   string
	Bundle bool // Name was asked for as a bundle

	index *Index
}

// Error searches the index for a near name, so it is slower than the lookup was.
func (e *UnknownError) Error() string {
	what := "concept"
	if e.Bundle {
		what = "bundle"
	}
	if near := e.Suggestion(); near != "" {
		return fmt.Sprintf("unknown %s %q: did you mean %q?", what, e.Name, near)
	}
	return fmt.Sprintf("unknown %s %q", what, e.Name)
}

// Is reports whether target is [fs.ErrNotExist].
func (e *UnknownError) Is(target error) bool { return target == fs.ErrNotExist }

// Suggestion returns the name that was most likely meant, or "" if none is near.
func (e *UnknownError) Suggestion() string {
	if e.index == nil || len(e.Name) > maxNameLength {
		return ""
	}
	known := e.index.Concepts("")
	if e.Bundle {
		var bundles []string
		for _, b := range e.index.Bundles() {
			bundles = append(bundles, b.Name)
		}
		known = slices.Values(bundles)
	}
	return typo.Nearest(e.Name, known, min(1+len(e.Name)/5, 3))
}
