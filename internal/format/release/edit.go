package release

// BaseParameter is the query parameter in which a client tells a development server the
// digest of the index that it has parsed. Only then may the head have edits.
const BaseParameter = "base"

// An Edit gives a variant of a development server's index another, uncompressed object.
type Edit struct {
	Concept string `json:"concept"`
	Variant int    `json:"variant"` // its place among the concept's variants, from 0
	SHA256  Digest `json:"sha256"`
	Size    int64  `json:"size"`
}
