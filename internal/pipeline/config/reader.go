package config

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/pipeline/problem"
)

// A reader turns nodes into typed values. It notes what is wrong and goes on.
// Where a method's node is optional, nil gives the zero value.
type reader struct {
	m          *Manifest
	problems   problem.List
	tiersKnown bool
}

func (r *reader) fail(n *node, format string, args ...any) {
	r.problems.Add(FileName, n.line, format, args...)
}

// A table hands out its members by key, and then reports those left over.
type table struct {
	*reader
	node  *node
	known []string
	inner []*table // those that each has read
}

func (r *reader) table(n *node) *table { return &table{reader: r, node: n} }

var keySeparators = strings.NewReplacer("-", "", "_", "", " ", "")

// sameKey takes minClientVersion and MIN_CLIENT_VERSION for min-client-version.
func sameKey(a, b string) bool {
	return strings.EqualFold(keySeparators.Replace(a), keySeparators.Replace(b))
}

func (t *table) has(key string) bool {
	return slices.ContainsFunc(t.node.children, func(n *node) bool { return sameKey(n.key, key) })
}

func (t *table) take(key string) *node {
	t.known = append(t.known, key)
	var found *node
	for _, n := range t.node.children {
		if !sameKey(n.key, key) {
			continue
		}
		if found != nil {
			t.fail(n, "%s is already set on line %d", n.key, found.line)
			continue
		}
		found = n
	}
	return found
}

func (t *table) need(key string) *node {
	n := t.take(key)
	if n == nil {
		t.fail(t.node, "[[%s]] lacks the key %s", t.node.key, key)
	}
	return n
}

// each reads every table of the list under key.
func (t *table) each(key string, read func(*table)) {
	for _, n := range items(t.take(key)) {
		if n.kind != tableNode {
			t.fail(n, "%s must be a table: start it with the line [[%s]]", key, key)
			continue
		}
		sub := t.table(n)
		read(sub)
		t.inner = append(t.inner, sub)
	}
}

func (t *table) knows(key string) bool {
	return slices.ContainsFunc(t.known, func(known string) bool { return sameKey(key, known) })
}

// finish reports the members that nothing took, here and in the tables within.
func (t *table) finish() {
	for _, sub := range append(t.inner, t) {
		for _, n := range sub.node.children {
			switch {
			case sub.knows(n.key):
			case t.knows(n.key):
				t.fail(n, "%s is not a key of [[%s]]: move it above the first table", n.key, sub.node.key)
			default:
				t.fail(n, "unknown key %q: the keys here are %s", n.key, strings.Join(slices.Sorted(slices.Values(sub.known)), ", "))
			}
		}
	}
}

// items returns a list's values. One value stands for a list of it.
func items(n *node) []*node {
	switch {
	case n == nil:
		return nil
	case n.kind == listNode:
		return n.children
	}
	return []*node{n}
}

func (r *reader) members(n *node) []*node {
	if n == nil {
		return nil
	}
	if n.kind != tableNode {
		r.fail(n, "%s must be a table, such as { name = value }", n.key)
		return nil
	}
	return n.children
}

func (r *reader) text(n *node) string {
	if n.kind != scalarNode {
		r.fail(n, "%s must be one value, in quotes", n.key)
	}
	return strings.Trim(n.text, " \u00a0")
}

func (r *reader) boolean(n *node) bool {
	if n == nil {
		return false
	}
	value, err := strconv.ParseBool(r.text(n))
	if err != nil {
		r.fail(n, "%s must be true or false", n.key)
	}
	return value
}

func (r *reader) number(n *node) float64 {
	value, err := strconv.ParseFloat(strings.ReplaceAll(r.text(n), "_", ""), 64)
	if err != nil || math.IsNaN(value) {
		r.fail(n, "%s must be a number, not %q", n.key, n.text)
		return 1
	}
	return value
}

// instant reads a date or a time. One with no offset is in UTC, so that every
// machine builds the same index.
func (r *reader) instant(n *node) time.Time {
	if n == nil {
		return time.Time{}
	}
	text := strings.Replace(strings.ToUpper(r.text(n)), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.UTC()
		}
	}
	r.fail(n, "%s must be a date such as 2030-12-01, or a time such as 2030-12-01T09:00:00+01:00, not %q", n.key, n.text)
	return time.Time{}
}

func (r *reader) pattern(n *node, text string) *Pattern {
	p, err := r.m.Compile(text)
	if err != nil {
		r.fail(n, "%q: %v", text, err)
		return nil
	}
	p.Line = n.line
	for _, variable := range p.Variables() {
		r.warnIfMistyped(n, variable)
	}
	return p
}

func (r *reader) patterns(list *node) []*Pattern {
	var patterns []*Pattern
	for _, n := range items(list) {
		if p := r.pattern(n, r.text(n)); p != nil {
			patterns = append(patterns, p)
		}
	}
	return patterns
}
