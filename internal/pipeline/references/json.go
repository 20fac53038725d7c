package references

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/satchel/satchel/internal/format/jsontext"
)

// maxDepth bounds nesting. Real maps stay under 20.
const maxDepth = 200

// An object is what matters of a JSON object: its strings, with lists flattened.
type object struct {
	under []string          // the keys that lead to it from the top
	texts map[string][]text // by key
	all   []text            // in the file's order
	has   map[string]bool   // the keys whose values are objects
}

func newObject(under []string) *object {
	return &object{under: under, texts: map[string][]text{}, has: map[string]bool{}}
}

func (o object) first(key string) string {
	if len(o.texts[key]) == 0 {
		return ""
	}
	return o.texts[key][0].value
}

// isAt reports whether the object is under a key of the top one.
func (o object) isAt(key string) bool { return len(o.under) == 1 && o.under[0] == key }

type jsonWalker struct {
	decoder *json.Decoder
	visit   func(object)

	data         []byte
	offset, line int // how far lines have been counted
}

// readJSON calls visit for each object, after those inside it. If a person has added
// comments or trailing commas, it visits the objects before the first of them twice.
func readJSON(data []byte, visit func(object)) error {
	err := walkJSON(data, 1, visit)
	if err == nil {
		return nil
	}
	root, parseErr := jsontext.Parse(data)
	if parseErr != nil {
		return err
	}
	return walkJSON(root.Raw(), root.Line(), visit)
}

func walkJSON(data []byte, firstLine int, visit func(object)) error {
	w := &jsonWalker{decoder: json.NewDecoder(bytes.NewReader(data)), visit: visit, data: data, line: firstLine}
	w.decoder.UseNumber()
	err := w.value(nil, newObject(nil), 0)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return fmt.Errorf("JSON syntax error on line %d: %w", w.currentLine(), err)
	}
	return nil
}

func (w *jsonWalker) currentLine() int {
	end := int(w.decoder.InputOffset())
	w.line += bytes.Count(w.data[w.offset:end], []byte("\n"))
	w.offset = end
	return w.line
}

// value reads one value of parent. keys leads to it from the top.
func (w *jsonWalker) value(keys []string, parent *object, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("values are nested more than %d deep", maxDepth)
	}
	token, err := w.decoder.Token()
	if err != nil {
		return err
	}
	key := ""
	if len(keys) > 0 {
		key = keys[len(keys)-1]
	}
	switch token {
	case json.Delim('['):
		for err == nil && w.decoder.More() {
			err = w.value(keys, parent, depth+1)
		}
	case json.Delim('{'):
		parent.has[key] = true
		err = w.members(keys, depth)
	default:
		if value, ok := token.(string); ok {
			t := text{value, w.currentLine()}
			parent.texts[key], parent.all = append(parent.texts[key], t), append(parent.all, t)
		}
		return nil
	}
	if err == nil {
		_, err = w.decoder.Token() // the closing bracket
	}
	return err
}

func (w *jsonWalker) members(keys []string, depth int) error {
	o := newObject(keys)
	for w.decoder.More() {
		token, err := w.decoder.Token()
		if err != nil {
			return err
		}
		name, _ := token.(string)
		if err := w.value(append(keys, name), o, depth+1); err != nil {
			return err
		}
	}
	w.visit(*o)
	return nil
}
