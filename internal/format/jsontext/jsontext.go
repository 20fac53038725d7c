// Package jsontext walks JSON that people type, and keeps each value's position
// so that an error can name its line. It builds no tree: an index of a million
// concepts costs no more memory than its text.
package jsontext

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/satchel/satchel/internal/base/textfile"
)

// MaxDepth bounds nesting. No index needs more than 8 levels.
const MaxDepth = 64

// MaxItems bounds one list. It is the most concepts that an index may have.
const MaxItems = 4_000_000

// ErrTooManyItems is matched by the error for a list that is longer than [MaxItems].
var ErrTooManyItems = fmt.Errorf("a list has more than the limit of %d items", MaxItems)

// A Value is part of a valid JSON text.
type Value struct {
	text       []byte
	start, end int
}

// Parse accepts JSON with comments and trailing commas, in any encoding that
// package textfile reads.
func Parse(data []byte) (Value, error) {
	text, err := textfile.Decode(data)
	if err != nil {
		return Value{}, err
	}
	trimmed := bytes.TrimSpace(text)
	switch {
	case len(trimmed) == 0:
		return Value{}, errors.New("the file is empty")
	case trimmed[0] == '<':
		return Value{}, errors.New("the file is HTML or XML, not JSON: check the URL, or sign in to the network")
	}
	if err := checkLimits(text); err != nil {
		return Value{}, err
	}
	if !json.Valid(text) {
		text = standardize(text)
		if err := syntaxError(text); err != nil {
			return Value{}, err
		}
	}
	start := skipSeparators(text, 0)
	return Value{text, start, len(bytes.TrimRight(text, " \t\r\n"))}, nil
}

// checkLimits refuses deep, long or unfinished text in one quick pass, before anything
// is built from it.
func checkLimits(text []byte) error {
	var items [MaxDepth + 1]int // of each open list or object
	depth, betweenItems := 0, false
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c <= ' ':
			continue
		case c == '/':
			i = skipComment(text, i) - 1
			continue
		case c == ']' || c == '}':
			depth = max(depth-1, 0)
		case betweenItems:
			if items[depth]++; items[depth] > MaxItems {
				return fmt.Errorf("line %d: %w", textfile.Line(text, i), ErrTooManyItems)
			}
		}
		switch c {
		case '"':
			i = skipString(text, i) - 1
		case '[', '{':
			if depth++; depth > MaxDepth {
				return fmt.Errorf("line %d: nested deeper than the limit of %d levels", textfile.Line(text, i), MaxDepth)
			}
			items[depth] = 0
		}
		betweenItems = c == ',' || c == '[' || c == '{'
	}
	if depth > 0 && len(text) > 1<<20 { // a small file gets a more exact message later
		return fmt.Errorf("line %d: the file ends too early: it is truncated, or a bracket is missing", textfile.Line(text, len(text)))
	}
	return nil
}

// skipString returns the offset after the string that starts at i.
func skipString(text []byte, i int) int {
	for i++; ; i++ {
		n := bytes.IndexByte(text[i:], '"')
		if n < 0 {
			return len(text)
		}
		i += n
		escapes := 0
		for text[i-1-escapes] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			return i + 1
		}
	}
}

// skipComment returns the offset after the comment, or lone slash, at i.
func skipComment(text []byte, i int) int {
	n := 0
	switch rest := text[i:]; {
	case bytes.HasPrefix(rest, []byte("//")):
		n = bytes.IndexByte(rest, '\n')
		if n < 0 {
			n = bytes.IndexByte(rest, '\r')
		}
	case bytes.HasPrefix(rest, []byte("/*")):
		if n = bytes.Index(rest[2:], []byte("*/")); n >= 0 {
			n += 3
		}
	}
	if n < 0 {
		return len(text)
	}
	return i + n + 1
}

func skipSeparators(text []byte, i int) int {
	for text[i] <= ' ' || text[i] == ',' || text[i] == ':' {
		i++
	}
	return i
}

// valueAt returns the value that starts at or after i.
func valueAt(text []byte, i int) Value {
	start := skipSeparators(text, i)
	switch i = start; text[i] {
	case '"':
		i = skipString(text, i)
	case '[', '{':
		for depth := 0; ; {
			switch text[i] {
			case '"':
				i = skipString(text, i) - 1
			case '[', '{':
				depth++
			case ']', '}':
				depth--
			}
			if i++; depth == 0 {
				break
			}
		}
	default:
		i += bytes.IndexAny(text[i:], ",]} \t\r\n")
	}
	return Value{text, start, i}
}

// Exists reports whether the value is present and not null.
func (v Value) Exists() bool { return v.text != nil && v.text[v.start] != 'n' }

// IsArray reports whether the value is an array.
func (v Value) IsArray() bool { return v.text != nil && v.text[v.start] == '[' }

// IsObject reports whether the value is an object.
func (v Value) IsObject() bool { return v.text != nil && v.text[v.start] == '{' }

// IsString reports whether the value is a string.
func (v Value) IsString() bool { return v.text != nil && v.text[v.start] == '"' }

// Raw returns the value as standard JSON.
func (v Value) Raw() []byte { return v.text[v.start:v.end] }

// Bytes returns a string's content, or any other value's JSON, without the space
// around it. The caller must not change the result.
func (v Value) Bytes() []byte {
	raw := v.Raw()
	if !v.IsString() {
		return raw
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return bytes.TrimSpace(raw[1 : len(raw)-1])
	}
	var s string
	_ = json.Unmarshal(raw, &s) // Parse has checked the text
	// Only spaces go: a control character is a sign of a lone backslash, for the caller to report.
	return []byte(strings.Trim(s, " \u00a0"))
}

// Text is [Value.Bytes] as a string.
func (v Value) Text() string { return string(v.Bytes()) }

// Elements yields an array's elements, and nothing for any other value.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for i := v.start + 1; v.IsArray() && skipSeparators(v.text, i) < v.end-1; {
			element := valueAt(v.text, i)
			if !yield(element) {
				return
			}
			i = element.end
		}
	}
}

// Members yields an object's names and values, and nothing for any other value.
func (v Value) Members() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		for i := v.start + 1; v.IsObject() && skipSeparators(v.text, i) < v.end-1; {
			name := valueAt(v.text, i)
			value := valueAt(v.text, name.end)
			if !yield(name, value) {
				return
			}
			i = value.end
		}
	}
}

// Line returns the number of the line on which the value starts.
func (v Value) Line() int { return textfile.Line(v.text, v.start) }

// Errorf returns an error that starts with the value's line.
func (v Value) Errorf(format string, args ...any) error {
	return fmt.Errorf("line %d: %w", v.Line(), fmt.Errorf(format, args...))
}
