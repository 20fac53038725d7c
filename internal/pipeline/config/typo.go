package config

import "slices"

// minTypoLength keeps short words, which are often a letter apart, from counting.
const minTypoLength = 5

// mistyped returns the known word that an unknown one is a slip away from.
func mistyped(word string, known []string) (meant string, ok bool) {
	i := slices.IndexFunc(known, func(k string) bool { return len(k) >= minTypoLength && oneSlip(word, k) })
	if i < 0 || slices.Contains(known, word) {
		return "", false
	}
	return known[i], true
}

// oneSlip reports whether a letter was added, dropped, changed or swapped with the next.
func oneSlip(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return max(len(a), len(b)) == 1 || len(a) == 2 && b == a[1:]+a[:1]
}
