package index

import "github.com/satchel/satchel/internal/format/urlpath"

// A Delivery lists the ways in which a host offers a variant's object, apart from patches, and
// the chunks of a large one. Every path is an escaped URL reference, which resolves against the index's URL.
type Delivery struct {
	// Path is the file that holds the whole object, and Size its size, or -1.
	Path string
	Size int64

	// Spellings are the other paths that a typed one may have meant, to try if the
	// host has no file at Path: accents in the other Unicode form, or "%20" as such.
	Spellings []string

	// Compressed reports that the file is a zstd stream.
	Compressed bool

	// Pack, if not empty, is a file of PackSize bytes that also holds the file's
	// bytes, from PackOffset on.
	Pack                 string
	PackSize, PackOffset int64
}

// Delivery returns the ways to download the variant's object.
func (v Variant) Delivery() Delivery {
	t := v.r.x.t
	if v.r.x.Kind() != Built {
		d := Delivery{Size: v.Size()}
		if paths, err := urlpath.Spellings(v.typedPath(), v.lookup); err == nil {
			d.Path, d.Spellings = paths[0], paths[1:]
		}
		return d
	}
	o, place := t.Delivery(v.v)
	file := o.File()
	d := Delivery{Path: file.Path, Size: file.Size, Compressed: o.Compressed()}
	if place.Pack != 0 {
		pack := t.Pack(place).File()
		d.Pack, d.PackSize, d.PackOffset = pack.Path, pack.Size, place.Offset
	}
	return d
}
