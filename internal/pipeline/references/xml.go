package references

import (
	"bytes"
	"encoding/xml"
	"errors"
	"io"
)

func (c *collector) readXML(data []byte) error {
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
		e, ok := token.(xml.StartElement)
		if !ok {
			continue
		}
		empty = false
		switch e.Name.Local {
		case "tileset", "image":
			c.add(Ref{Path: attribute(e, "source"), Line: line})
		case "object":
			c.add(Ref{Path: attribute(e, "template"), Line: line})
		case "property", "item":
			if attribute(e, "type") == "file" {
				c.add(Ref{Path: attribute(e, "value"), Line: line, Custom: true})
			}
		}
	}
}

func attribute(e xml.StartElement, name string) string {
	for _, a := range e.Attr {
		if a.Name.Local == name {
			return a.Value
		}
	}
	return ""
}
