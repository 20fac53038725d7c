package release

// A Place is where in a pack a copy of a file begins. The zero value is in no pack.
type Place struct {
	SHA256 Digest `json:"sha256"` // of the pack
	Size   int64  `json:"size"`   // of the pack
	Offset int64  `json:"offset,omitempty"`
}

// Pack returns the file that holds the pack.
func (p Place) Pack() File { return Pack{SHA256: p.SHA256, Size: p.Size}.File() }

// Places returns the place of each file that is in a pack too, an object's or a patch's.
func (x *Index) Places() map[File]Place {
	var objects []*Object
	places := map[File]Place{}
	for _, c := range x.Concepts {
		for i := range c.Variants {
			o := &c.Variants[i].Object
			objects = append(objects, o)
			for _, p := range o.Patches {
				if p.Packed() {
					places[o.PatchFile(p)] = p.Pack
				}
			}
		}
	}
	for _, p := range x.Packs {
		at := Place{SHA256: p.SHA256, Size: p.Size}
		for _, n := range p.Members() {
			if n >= 0 && n < len(objects) {
				places[objects[n].File()] = at
				at.Offset += objects[n].StoredSize()
			}
		}
	}
	return places
}
