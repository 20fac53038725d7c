package release

import (
	"bytes"
	"encoding/json"
)

// LooksLikeHead tells a head, of whatever format version, from the kinds of index.
func LooksLikeHead(data []byte) bool {
	var top struct{ Format, Concepts, Bundles json.RawMessage }
	return len(data) <= MaxHeadSize && json.Unmarshal(bytes.TrimPrefix(data, []byte("\xef\xbb\xbf")), &top) == nil &&
		top.Format != nil && top.Concepts == nil && top.Bundles == nil
}
