package references

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
)

// An element is a start tag, and its line.
type element struct {
	xml.StartElement
	line int
}

// readXML calls visit for each element.
func readXML(data []byte, visit func(element)) error {
	d := xml.NewDecoder(bytes.NewReader(data))
	// Tiled writes UTF-8; other tools that declare another encoding write ASCII paths.
	d.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	for empty := true; ; {
		line, _ := d.InputPos()
		token, err := d.Token()
		if errors.Is(err, io.EOF) {
			if empty {
				return errors.New("it holds no XML")
			}
			return nil
		}
		if err != nil {
			return err
		}
		if start, ok := token.(xml.StartElement); ok {
			empty = false
			visit(element{start, line})
		}
	}
}

func (e element) attribute(name string) text {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return text{a.Value, e.line}
		}
	}
	return text{}
}
