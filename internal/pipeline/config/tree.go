package config

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/satchel/satchel/internal/base/textfile"
)

// maxDepth bounds nesting. The deepest key of a manifest is at 5.
const maxDepth = 16

type nodeKind int

const (
	scalarNode nodeKind = iota
	listNode
	tableNode
)

// A node is a TOML value that remembers its line and the order of its members,
// which decoding into structs would lose.
type node struct {
	kind     nodeKind
	key      string
	line     int
	text     string
	children []*node
	byKey    map[string]*node
}

// keyNode returns the node's key as a value.
func (n *node) keyNode() *node { return &node{key: n.key, text: n.key, line: n.line} }

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	lexeme   = regexp.MustCompile(`#[^\n]*|'''(?s:.*?)'''|"""(?s:.*?)"""|'[^'\n]*'|"(?:\\.|[^"\\\n])*"|\x{a0}`)
	escape   = regexp.MustCompile(`\\(?:[btnfr"\\]|u[[:xdigit:]]{4}|U[[:xdigit:]]{8})?`)
)

// tolerate doubles each backslash in a string that starts no escape, as in a Windows
// path; [cleanPath] deals with those that do. Outside strings, it turns the
// non-breaking spaces of pasted text into spaces.
func tolerate(data []byte) []byte {
	return lexeme.ReplaceAllFunc(data, func(token []byte) []byte {
		if string(token) == "\u00a0" {
			return []byte(" ")
		}
		if token[0] != '"' || bytes.HasPrefix(token, []byte(`"""`)) {
			return token
		}
		return escape.ReplaceAllFunc(token, func(e []byte) []byte {
			if len(e) == 1 {
				return []byte(`\\`)
			}
			return e
		})
	})
}

type treeBuilder struct {
	*reader
	lineEnds []int
}

func (r *reader) parseTree(data []byte) *node {
	if len(data) > MaxSize {
		r.problems.Add(FileName, 0, "the manifest is larger than the limit of %d bytes: use globs in place of lists of files", MaxSize)
		return nil
	}
	data, err := textfile.Decode(data)
	if err != nil {
		r.problems.Add(FileName, 0, "%v", err)
		return nil
	}
	data = tolerate([]byte(lineEnds.Replace(string(data))))
	b, offset := treeBuilder{reader: r}, 0
	for line := range bytes.Lines(data) {
		offset += len(line)
		b.lineEnds = append(b.lineEnds, offset)
	}
	var p unstable.Parser
	p.Reset(data)
	root := &node{kind: tableNode}
	for current := root; p.NextExpression(); {
		if e := p.Expression(); e.Kind == unstable.KeyValue {
			b.setValue(current, e, 0)
		} else {
			current = b.openTable(root, e)
		}
	}
	if err := p.Error(); err != nil {
		line := len(b.lineEnds)
		if at, ok := errors.AsType[*unstable.ParserError](err); ok && len(at.Highlight) > 0 {
			offset := cap(data) - cap(at.Highlight)
			if char, _ := utf8.DecodeRune(data[min(offset, len(data)):]); strings.ContainsRune("“”„‘’", char) {
				err = fmt.Errorf(`%c is a typographic quote: write "`, char)
			}
			line = b.lineAt(offset)
		}
		r.problems.Add(FileName, line, "not valid TOML: %v", err)
		return nil
	}
	return root
}

func (b *treeBuilder) lineAt(offset int) int {
	i, _ := slices.BinarySearch(b.lineEnds, offset+1)
	return min(i+1, len(b.lineEnds))
}

// descend follows a dotted key, and returns the table that holds its last part
// and a new node for that part.
func (b *treeBuilder) descend(parent *node, e *unstable.Node) (table, last *node) {
	for key := e.Key(); key.Next(); {
		if last != nil {
			parent = b.enter(parent, last)
		}
		last = &node{kind: tableNode, key: strings.TrimSpace(string(key.Node().Data)), line: b.lineAt(int(key.Node().Raw.Offset))}
	}
	return parent, last
}

// enter returns the table that parent has under n's key, which is n if it had none.
func (b *treeBuilder) enter(parent, n *node) *node {
	old := parent.byKey[strings.ToLower(n.key)]
	if old != nil && old.kind == listNode && len(old.children) > 0 {
		old = old.children[len(old.children)-1]
	}
	if old != nil && old.kind == tableNode {
		return old
	}
	b.add(parent, n)
	return n
}

func (b *treeBuilder) add(parent, n *node) {
	if old := parent.byKey[strings.ToLower(n.key)]; old != nil {
		b.fail(n, "%s is already set on line %d", n.key, old.line)
		return
	}
	if parent.byKey == nil {
		parent.byKey = map[string]*node{}
	}
	parent.byKey[strings.ToLower(n.key)] = n
	parent.children = append(parent.children, n)
}

func (b *treeBuilder) openTable(root *node, e *unstable.Node) *node {
	parent, n := b.descend(root, e)
	if e.Kind == unstable.Table {
		b.add(parent, n)
		return n
	}
	list := parent.byKey[strings.ToLower(n.key)]
	if list == nil || list.kind != listNode {
		list = &node{kind: listNode, key: n.key, line: n.line}
		b.add(parent, list)
	}
	list.children = append(list.children, n)
	return n
}

func (b *treeBuilder) setValue(table *node, e *unstable.Node, depth int) {
	parent, n := b.descend(table, e)
	b.fill(n, e.Value(), depth)
	b.add(parent, n)
}

func (b *treeBuilder) fill(n *node, value *unstable.Node, depth int) {
	if depth > maxDepth {
		b.fail(n, "values are nested more than %d deep", maxDepth)
		return
	}
	switch value.Kind {
	case unstable.Array:
		n.kind = listNode
		for it := value.Children(); it.Next(); {
			item := &node{key: n.key, line: n.line}
			if raw := it.Node().Raw; raw.Length > 0 {
				item.line = b.lineAt(int(raw.Offset))
			}
			b.fill(item, it.Node(), depth+1)
			n.children = append(n.children, item)
		}
	case unstable.InlineTable:
		n.kind = tableNode
		for it := value.Children(); it.Next(); {
			b.setValue(n, it.Node(), depth+1)
		}
	default:
		n.kind, n.text = scalarNode, string(value.Data)
	}
}
