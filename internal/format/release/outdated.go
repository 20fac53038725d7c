package release

import "errors"

// ErrOutdated is matched by every error that only a newer game can cure.
var ErrOutdated = errors.New("the game must be updated")

// Outdated returns an error with err's text that also matches [ErrOutdated].
func Outdated(err error) error { return outdated{err} }

type outdated struct{ error }

func (o outdated) Unwrap() []error { return []error{o.error, ErrOutdated} }
