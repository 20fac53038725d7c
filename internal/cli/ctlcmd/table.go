package ctlcmd

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/satchel/satchel/internal/base/units"
)

// maxColumns is where a table stops being readable, and its rows are printed one by one.
const maxColumns = 24

// A value is any JSON value, with an object's members in the game's order.
type value struct {
	key      string     // within an object
	bracket  json.Delim // zero for a string, number, boolean or null
	text     string
	children []value
}

func decodeValue(data []byte) (value, error) {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	return nextValue(d)
}

func nextValue(d *json.Decoder) (v value, err error) {
	token, err := d.Token()
	if err != nil || token == nil {
		return v, err
	}
	var nested bool
	v.bracket, nested = token.(json.Delim)
	if !nested {
		v.text = escape(fmt.Sprint(token))
		return v, nil
	}
	for d.More() {
		var key value
		if v.bracket == '{' {
			if key, err = nextValue(d); err != nil {
				return v, err
			}
		}
		child, err := nextValue(d)
		if err != nil {
			return v, err
		}
		child.key = key.text
		v.children = append(v.children, child)
	}
	_, err = d.Token()
	return v, err
}

func (v value) member(key string) value {
	for _, child := range v.children {
		if child.key == key {
			return child
		}
	}
	return value{}
}

// withSizes writes the numbers of bytes in a built-in command's result as people do.
func (v value) withSizes() value {
	isSize := v.key == "size" || v.key == "bytes" || v.key == "total" || strings.HasSuffix(v.key, "Bytes")
	if n, err := strconv.ParseInt(v.text, 10, 64); isSize && err == nil {
		v.text = "?"
		if n >= 0 {
			v.text = units.Bytes(n)
		}
	}
	for i, child := range v.children {
		if child.key != "variant" && child.key != "variables" { // whose keys are the game's
			v.children[i] = child.withSizes()
		}
	}
	return v
}

// inline returns the value on one line.
func (v value) inline() string {
	if v.bracket == 0 {
		return v.text
	}
	parts := make([]string, len(v.children))
	for i, child := range v.children {
		parts[i] = child.inline()
		switch child.bracket {
		case '{':
			parts[i] = "{" + parts[i] + "}"
		case '[':
			parts[i] = "[" + parts[i] + "]"
		}
		if v.bracket == '{' {
			parts[i] = child.key + "=" + parts[i]
		}
	}
	if v.bracket == '{' {
		return strings.Join(parts, " ")
	}
	return strings.Join(parts, ", ")
}

// columns returns the keys of an array of objects, and nothing for any other value.
func (v value) columns() (keys []string) {
	for _, row := range v.children {
		if v.bracket != '[' || row.bracket != '{' {
			return nil
		}
		for _, cell := range row.children {
			if !slices.Contains(keys, cell.key) {
				keys = append(keys, cell.key)
				if len(keys) > maxColumns {
					return nil
				}
			}
		}
	}
	return keys
}

// writeTable prints an array as rows, and an object as a name and a value on each line.
func (v value) writeTable(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	switch keys := v.columns(); {
	case keys != nil:
		fmt.Fprintln(w, strings.ToUpper(strings.Join(keys, "\t")))
		for _, row := range v.children {
			cells := make([]string, len(keys))
			for i, key := range keys {
				cells[i] = cmp.Or(row.member(key).inline(), "-")
			}
			fmt.Fprintln(w, strings.Join(cells, "\t"))
		}
	case v.bracket == '[':
		for _, row := range v.children {
			fmt.Fprintln(w, row.inline())
		}
	case v.bracket == '{':
		v.writeMembers(w, "")
	case v.text != "":
		fmt.Fprintln(w, v.text)
	}
	return w.Flush()
}

func (v value) writeMembers(w io.Writer, prefix string) {
	for _, child := range v.children {
		if child.bracket == '{' && len(child.children) > 0 {
			child.writeMembers(w, prefix+child.key+".")
		} else {
			fmt.Fprintf(w, "%s%s\t%s\n", prefix, child.key, cmp.Or(child.inline(), "-"))
		}
	}
}
