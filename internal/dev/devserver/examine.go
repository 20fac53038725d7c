package devserver

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/satchel/satchel/internal/format/jsontext"
	"github.com/satchel/satchel/internal/pipeline/imaging"
	"github.com/satchel/satchel/internal/pipeline/references"
)

// maxExamined bounds a file that is read into memory to be examined.
const maxExamined = 64 << 20

var errCutShort = errors.New("the file is cut short, or not in the format that its name says: export it again")

// examinerFor returns a cheap test for broken files with such a name, or nil.
func examinerFor(name string) func(data []byte) error {
	switch ext := strings.ToLower(path.Ext(name)); {
	case imaging.IsImage(name):
		return imaging.Check
	case ext == ".json" || ext == ".gltf":
		return examineJSON
	case ext == ".xml" || ext == ".svg":
		return examineXML
	case ext == ".wav" || ext == ".webp":
		return examineRIFF
	case ext == ".ogg" || ext == ".opus":
		return examineOgg
	case ext == ".gif":
		return examineGIF
	case references.MayRefer(name):
		return func(data []byte) error { return examineMap(name, data) }
	}
	return nil
}

func examineMap(name string, data []byte) error {
	if len(data) == 0 {
		return errCutShort
	}
	if _, err := references.Find(name, data); err != nil {
		return fmt.Errorf("the map is broken (%w): save it again, or exclude it", err)
	}
	return nil
}

// examineJSON allows comments and trailing commas, as many games do.
func examineJSON(data []byte) error {
	if json.Valid(data) {
		return nil
	}
	if _, err := jsontext.Parse(data); err != nil {
		return fmt.Errorf("the JSON is broken: %w", err)
	}
	return nil
}

func examineXML(data []byte) error {
	if bytes.HasPrefix(data, []byte("\xff\xfe")) || bytes.HasPrefix(data, []byte("\xfe\xff")) {
		return nil // UTF-16, which the decoder cannot read
	}
	d := xml.NewDecoder(bytes.NewReader(bytes.ToValidUTF8(data, []byte("?"))))
	d.Strict, d.CharsetReader = false, func(_ string, r io.Reader) (io.Reader, error) { return r, nil }
	for elements := false; ; {
		token, err := d.Token()
		switch {
		case errors.Is(err, io.EOF) && elements:
			return nil
		case errors.Is(err, io.EOF):
			return errCutShort
		case err != nil:
			return fmt.Errorf("the XML is broken: %w", err)
		}
		_, isElement := token.(xml.StartElement)
		elements = elements || isElement
	}
}

func examineRIFF(data []byte) error {
	const header, streamed = 8, 0x7fff0000 // a writer that cannot seek declares a huge size
	if len(data) <= header || string(data[:4]) != "RIFF" && string(data[:4]) != "RF64" {
		return errCutShort
	}
	// Some writers count the header too.
	if size := binary.LittleEndian.Uint32(data[4:]); size < streamed && int(size) > len(data) {
		return errCutShort
	}
	return nil
}

func examineOgg(data []byte) error {
	const header, lastPage = 27, 4
	for len(data) >= header && string(data[:4]) == "OggS" {
		size := header + int(data[header-1])
		for _, segment := range data[header:min(size, len(data))] {
			size += int(segment)
		}
		if size > len(data) {
			break
		}
		if data[5]&lastPage != 0 {
			return nil
		}
		data = data[size:]
	}
	return errCutShort
}

func examineGIF(data []byte) error {
	if !bytes.HasPrefix(data, []byte("GIF8")) || !bytes.HasSuffix(bytes.TrimRight(data, "\x00\r\n"), []byte("\x00;")) {
		return errCutShort
	}
	return nil
}
