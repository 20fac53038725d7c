package loader

import "cmp"

// Scale returns the size of the handle's image as a fraction of its full size, such as 0.5
// for a quality tier of half the width and height. Draw it 1/Scale times as large, and it
// covers the same area on every tier.
//
// It describes the value that Get returns, which may be of another tier than the profile's.
// It is 1 while there is no value, and for anything without tiers.
func (h Handle[T]) Scale() float64 {
	if h.entry != nil {
		if p := h.entry.Status().Decoded; p != nil {
			return cmp.Or(p.(*product[T]).scale, 1)
		}
	}
	return 1
}

// Scale is [Handle.Scale] for the content of the file.
func (f *File) Scale() float64 { return f.file.Scale() }

// Scale is [Handle.Scale] for the content that is being decoded.
func (s *Source) Scale() float64 { return s.src.Scale() }
