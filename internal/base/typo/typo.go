// Package typo finds the name that a mistyped one was meant to be.
package typo

import (
	"iter"
	"path"
	"slices"
	"strings"
)

// Nearest returns the first of the known names that are the fewest mistakes away from
// typed, or "" if each is more than limit away. Letter case does not count, and leaving
// out a name's folder or extension is one mistake.
func Nearest(typed string, known iter.Seq[string], limit int) (nearest string) {
	typed = strings.ToLower(typed)
	rows := make([]int, 3*(len(typed)+1))
	for name := range known {
		lower := strings.ToLower(name)
		d := distance(typed, lower, limit, rows)
		if base := path.Base(lower); d > 1 && (base == typed || stem(base) == typed || stem(lower) == typed) {
			d = 1
		}
		if d == 0 {
			return name
		} else if d <= limit {
			nearest, limit = name, d-1
		}
	}
	return nearest
}

func stem(name string) string { return strings.TrimSuffix(name, path.Ext(name)) }

// distance counts the insertions, deletions, changes and swaps of neighbours that
// turn a into b. It gives up, with a larger result, once that is above limit.
func distance(a, b string, limit int, rows []int) int {
	if max(len(a)-len(b), len(b)-len(a)) > limit {
		return limit + 1
	}
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	n := len(a) + 1
	older, last, row := rows[:n], rows[n:2*n], rows[2*n:3*n]
	for i := range last {
		last[i] = i
	}
	for j := 1; j <= len(b); j++ {
		row[0] = j
		for i := 1; i < n; i++ {
			change := last[i-1]
			if a[i-1] != b[j-1] {
				change++
			}
			row[i] = min(change, last[i]+1, row[i-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[i] = min(row[i], older[i-2]+1)
			}
		}
		if slices.Min(row) > limit {
			return limit + 1
		}
		older, last, row = last, row, older
	}
	return last[n-1]
}
