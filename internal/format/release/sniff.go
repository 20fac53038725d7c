package release

import (
	"bytes"
	"encoding/json"

	"github.com/satchel/satchel/internal/base/textfile"
)

// LooksLikeHead tells a head, of whatever format version and size, from the kinds of index.
func LooksLikeHead(data []byte) bool {
	if len(data) > MaxHeadSize && !bytes.Contains(data, []byte(`"indexes"`)) {
		return false // this spares a large index from being parsed twice
	}
	var top struct{ Format, Concepts, Bundles json.RawMessage }
	text, _ := textfile.Decode(data) // what is not text is no head
	return json.Unmarshal(text, &top) == nil && top.Format != nil && top.Concepts == nil && top.Bundles == nil
}
