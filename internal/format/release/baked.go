package release

// BakedHead is the name of the head in a baked folder. Beside it lie its one
// index and the core objects, each uncompressed at the path that [BakedPath] gives.
const BakedHead = "head.json"

// BakedPath returns where a baked folder holds an object.
func BakedPath(d Digest) string { return "objects/" + d.String() }
