package references

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// maxDepth bounds nesting. Real maps stay under 20.
const maxDepth = 200

// An object holds the strings under each key of a JSON object, lists flattened.
type object map[string][]Ref

func (o object) text(key string) string {
	if len(o[key]) == 0 {
		return ""
	}
	return o[key][0].Path
}

// A dialect returns the keys of an object that hold paths, and whether the object is a
// designer's own property. parent is the key that the object itself is under.
type dialect func(parent string, o object) (keys []string, custom bool)

func tiledPaths(parent string, o object) (keys []string, custom bool) {
	switch {
	case o.text("type") == "file" && o["value"] != nil:
		return []string{"value"}, true
	case parent == "value" || parent == "properties":
		return nil, false // the members of a custom class have any names
	}
	return []string{"source", "image", "template"}, false
}

func ldtkPaths(parent string, o object) (keys []string, custom bool) {
	switch {
	case strings.Contains(o.text("__type"), "FilePath"):
		return []string{"__value"}, true
	case parent == "externalEnums":
		return nil, false // the project holds a copy, and the original is often the game's code
	}
	return []string{"relPath", "externalRelPath", "bgRelPath", "__tilesetRelPath"}, false
}

type jsonWalker struct {
	*collector
	decoder *json.Decoder
	paths   dialect

	data         []byte
	offset, line int // how far lines have been counted
}

func (c *collector) readJSON(data []byte, paths dialect) error {
	w := &jsonWalker{collector: c, decoder: json.NewDecoder(bytes.NewReader(data)), paths: paths, data: data, line: 1}
	w.decoder.UseNumber()
	err := w.value("", object{}, 0)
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

// value reads one value, which lies under key in parent.
func (w *jsonWalker) value(key string, parent object, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("values are nested more than %d deep", maxDepth)
	}
	token, err := w.decoder.Token()
	if err != nil {
		return err
	}
	if text, ok := token.(string); ok {
		parent[key] = append(parent[key], Ref{Path: text, Line: w.currentLine()})
	}
	if token != json.Delim('[') && token != json.Delim('{') {
		return nil
	}
	members := object{}
	for err == nil && w.decoder.More() {
		if token == json.Delim('[') {
			err = w.value(key, parent, depth+1)
			continue
		}
		var member json.Token
		if member, err = w.decoder.Token(); err == nil {
			name, _ := member.(string)
			err = w.value(name, members, depth+1)
		}
	}
	if err != nil {
		return err
	}
	names, custom := w.paths(key, members)
	for _, name := range names {
		for _, ref := range members[name] {
			ref.Custom = custom
			w.add(ref)
		}
	}
	_, err = w.decoder.Token()
	return err
}
