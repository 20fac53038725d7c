package view

import (
	"errors"

	"github.com/satchel/satchel/index"
)

// An Error is a failure to deliver one concept.
type Error struct {
	Concept string
	Err     error
}

func (e *Error) Error() string {
	if unknown, ok := errors.AsType[*index.UnknownError](e.Err); ok && unknown.Name == e.Concept {
		return e.Err.Error()
	}
	return "concept \"" + e.Concept + "\": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// ForConcept names the concept in an error. It returns nil for nil.
func ForConcept(concept string, err error) error {
	if e, ok := err.(*Error); err == nil || ok && e.Concept == concept { //nolint:errorlint // only the outermost counts
		return err
	}
	return &Error{concept, err}
}
