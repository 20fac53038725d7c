//go:build !js

package lean

import (
	"slices"

	"golang.org/x/text/unicode/norm"
)

// SortFunc is [slices.SortFunc].
func SortFunc[T any](s []T, compare func(a, b T) int) { slices.SortFunc(s, compare) }

// SortStableFunc is [slices.SortStableFunc].
func SortStableFunc[T any](s []T, compare func(a, b T) int) { slices.SortStableFunc(s, compare) }

var forms = [...]norm.Form{NFC: norm.NFC, NFD: norm.NFD, NFKC: norm.NFKC}

// String returns text in the form.
func (f Form) String(text string) string { return forms[f].String(text) }

// Bytes returns text in the form. That may be text itself.
func (f Form) Bytes(text []byte) []byte { return forms[f].Bytes(text) }
