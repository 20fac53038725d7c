package lean

import (
	"bytes"
	"sort"
	"strings"
	"syscall/js"
	"unicode/utf8"
)

// SortFunc is [slices.SortFunc].
func SortFunc[T any](s []T, compare func(a, b T) int) { sort.Sort(sorterOf(s, compare)) }

// SortStableFunc is [slices.SortStableFunc].
func SortStableFunc[T any](s []T, compare func(a, b T) int) { sort.Stable(sorterOf(s, compare)) }

func sorterOf[T any](s []T, compare func(a, b T) int) *sorter {
	return &sorter{len(s), func(i, j int) bool { return compare(s[i], s[j]) < 0 }, func(i, j int) { s[i], s[j] = s[j], s[i] }}
}

type sorter struct {
	length int
	less   func(i, j int) bool
	swap   func(i, j int)
}

func (s *sorter) Len() int           { return s.length }
func (s *sorter) Less(i, j int) bool { return s.less(i, j) }
func (s *sorter) Swap(i, j int)      { s.swap(i, j) }

var (
	forms     = [...]string{NFC: "NFC", NFD: "NFD", NFKC: "NFKC"}
	normalize = js.Global().Get("String").Get("prototype").Get("normalize")
)

func beyondASCII(r rune) bool { return r >= utf8.RuneSelf }

// String returns text in the form, or as it is if it is not UTF-8.
func (f Form) String(text string) string {
	if !strings.ContainsFunc(text, beyondASCII) || !utf8.ValidString(text) {
		return text
	}
	// A byte order mark at the very start would be lost on the way. Nothing combines with a space.
	return normalize.Call("call", " "+text, forms[f]).String()[1:]
}

// Bytes returns text in the form. That may be text itself.
func (f Form) Bytes(text []byte) []byte {
	if !bytes.ContainsFunc(text, beyondASCII) {
		return text
	}
	return []byte(f.String(string(text)))
}
