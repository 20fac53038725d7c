package references

import (
	"encoding/binary"
	"net/url"
)

func (c *collector) gltfObject(o object) {
	if !o.isAt("buffers") && !o.isAt("images") {
		return
	}
	for _, uri := range o.texts["uri"] {
		if unescaped, err := url.PathUnescape(uri.value); err == nil { // some exporters do not escape
			uri.value = unescaped
		}
		c.add(Ref{}, uri)
	}
}

// glbJSON returns the JSON chunk of a binary glTF file, or nil.
func glbJSON(data []byte) []byte {
	const start = 20 // the file's header, and the chunk's length and type
	if len(data) < start || string(data[:4]) != "glTF" || string(data[16:start]) != "JSON" {
		return nil
	}
	return data[start:min(start+uint64(binary.LittleEndian.Uint32(data[12:])), uint64(len(data)))]
}
