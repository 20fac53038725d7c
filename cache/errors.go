package cache

import (
	"errors"
	"fmt"
)

// Errors that a [Store] returns, wrapped. Test for them with [errors.Is].
var (
	// ErrMissing means that the store does not hold a usable copy.
	ErrMissing = errors.New("not in the cache")

	// ErrCorrupt means that bytes do not match their digest or checksum.
	ErrCorrupt = errors.New("content is corrupt")

	// ErrDiskFull means that there is no room for a write.
	ErrDiskFull = errors.New("no room left for the cache")

	// ErrInUse means that another writer has the draft.
	ErrInUse = errors.New("the draft has another writer")

	// ErrNewerFormat means that a later version of Satchel wrote the cache, which
	// is left untouched.
	ErrNewerFormat = errors.New("cache has a newer format")

	// ErrClosed means that Close has been called.
	ErrClosed = errors.New("already closed")
)

// missingObject is the error for an absent object. Every download starts with
// one, so its text is made only on demand.
type missingObject Digest

func (m missingObject) Error() string { return fmt.Sprintf("object %s: %v", Digest(m), ErrMissing) }
func (missingObject) Unwrap() error   { return ErrMissing }

type missingRecord string

func (m missingRecord) Error() string { return fmt.Sprintf("record %q: %v", string(m), ErrMissing) }
func (missingRecord) Unwrap() error   { return ErrMissing }

// checkDigest compares a draft's digest with the one that Commit was given.
func checkDigest(got, want Digest) error {
	if want != (Digest{}) && got != want {
		return fmt.Errorf("%w: its SHA-256 is %s, not %s", ErrCorrupt, got, want)
	}
	return nil
}
