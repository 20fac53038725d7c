// Package lean does what packages slices and norm do, with less code in a browser's program.
// There each type that is sorted would bring its own copy of the sort, and Unicode's
// tables would repeat the browser's. Code that games link uses this package in their place.
package lean

// A Form is one of Unicode's normal forms.
type Form int

// The forms.
const (
	NFC Form = iota
	NFD
	NFKC
)
