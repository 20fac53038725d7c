package config

import (
	"cmp"
	"slices"
)

// A PatternSet finds which of many patterns match a path, without trying each. It files a
// pattern under a piece of text that all its matches have, and looks for those pieces in the
// path. It is safe for concurrent use.
type PatternSet struct {
	patterns []*Pattern
	root     pieceNode
}

// A pieceNode is a node of a trie.
type pieceNode struct {
	next     map[byte]*pieceNode
	patterns []int // those whose piece ends here
}

// NewPatternSet returns the set of some patterns.
func NewPatternSet(patterns []*Pattern) *PatternSet {
	s := &PatternSet{patterns: patterns}
	pieces, users := make([][]string, len(patterns)), map[string]int{}
	for i, p := range patterns {
		pieces[i] = patternToken.Split(p.text, -1)
		if p.Literal() {
			pieces[i] = []string{p.text}
		}
		for _, piece := range pieces[i] {
			users[piece]++
		}
	}
	users[""] = len(patterns) + len(users) // every path has it
	for i := range patterns {
		node := &s.root
		rarest := slices.MinFunc(pieces[i], func(a, b string) int { return cmp.Or(users[a]-users[b], len(b)-len(a)) })
		for _, b := range []byte(rarest) {
			if node.next == nil {
				node.next = map[byte]*pieceNode{}
			}
			if node.next[b] == nil {
				node.next[b] = new(pieceNode)
			}
			node = node.next[b]
		}
		node.patterns = append(node.patterns, i)
	}
	return s
}

// Matching returns the patterns that match any of the paths, in the set's order.
func (s *PatternSet) Matching(paths ...string) (matching []*Pattern) {
	candidates := slices.Clone(s.root.patterns)
	for _, path := range paths {
		for start := 0; start < len(path) && s.root.next != nil; start++ {
			for node, i := &s.root, start; i < len(path); i++ {
				if node = node.next[path[i]]; node == nil {
					break
				}
				candidates = append(candidates, node.patterns...)
			}
		}
	}
	slices.Sort(candidates)
	for _, i := range slices.Compact(candidates) {
		if slices.ContainsFunc(paths, s.patterns[i].Matches) {
			matching = append(matching, s.patterns[i])
		}
	}
	return matching
}
