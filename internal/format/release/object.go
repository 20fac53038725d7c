// Package release defines the published form of a built release: the head, the
// index, and the names of the files beside them. The pipeline writes these types
// and the loader reads them; docs/reference/formats.md describes them for other tools.
package release

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
)

// Format is the version of the head and index formats that this code writes, and
// the newest that it reads.
const Format = 1

// Limits that the pipeline keeps to and the loader enforces.
const (
	// MaxIndexSize bounds an index of any kind. A million concepts take about half.
	MaxIndexSize = 320 << 20

	// MaxPatchSize is the size above which an object is neither the source nor the
	// result of a patch, because a client holds both in memory.
	MaxPatchSize = 32 << 20

	// MaxPackedSize bounds both sizes of an object in a pack, which a client
	// verifies in memory.
	MaxPackedSize = 1 << 20

	// MaxWindow bounds the zstd window of a compressed object, and with it the
	// memory that decompression takes.
	MaxWindow = 8 << 20

	// An object has a chunk table if it is above MinChunkedSize and at most MaxChunkedSize.
	// A smaller one arrives about as soon as a table and one chunk would. The table of a
	// larger one might be above MaxChunkTableSize, and a client holds it in memory.
	MinChunkedSize    = 1 << 20
	MaxChunkedSize    = 16 << 30
	MaxChunkTableSize = 32 << 20

	// LargeSize is the size above which an object has deltas, and a client keeps its chunk
	// table for later updates even if it downloads the object whole.
	LargeSize = 8 << 20
)

// A Digest is a SHA-256. In JSON it is hexadecimal.
type Digest [32]byte

// Sum returns the digest of data.
func Sum(data []byte) Digest { return sha256.Sum256(data) }

// String returns the digest in lower-case hexadecimal.
func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (d Digest) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, d[:]), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Digest) UnmarshalText(text []byte) error { return decodeHex(d[:], text, "a SHA-256") }

// A Tag is the start of the SHA-256 of an encoded file. It is part of the file's
// name, so that two compressors never publish different bytes under one name.
type Tag [4]byte

// TagOf returns the tag of an encoded file whose own digest is d.
func TagOf(d Digest) Tag { return Tag(d[:4]) }

// String returns the tag in lower-case hexadecimal.
func (t Tag) String() string { return hex.EncodeToString(t[:]) }

// MarshalText implements [encoding.TextMarshaler].
func (t Tag) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, t[:]), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Tag) UnmarshalText(text []byte) error { return decodeHex(t[:], text, "a tag") }

func decodeHex(dst, text []byte, what string) error {
	if len(text) == 2*len(dst) {
		if _, err := hex.Decode(dst, text); err == nil {
			return nil
		}
	}
	return fmt.Errorf("%.80q is not %s: want %d hexadecimal digits", text, what, 2*len(dst))
}

// An Object is immutable content, and the ways to download it.
type Object struct {
	SHA256 Digest `json:"sha256"`
	Size   int64  `json:"size"`

	// Zstd is set if the object is published compressed, and then only so.
	Zstd Encoded `json:"zstd,omitzero"`

	// Patches lead here from earlier versions, the most recent first.
	Patches []Patch `json:"patches,omitempty"`

	// Deltas do the same for a large object, in bounded memory. Package chunks has their format.
	Deltas []Patch `json:"deltas,omitempty"`

	// Chunks is set if the object can be downloaded and verified piece by piece.
	Chunks Chunks `json:"chunks,omitzero"`
}

// Chunks names an object's chunk table, which is an object too.
type Chunks struct {
	SHA256 Digest `json:"sha256"`
	Size   int64  `json:"size"`

	// Zstd is set if the object is published compressed. It describes a second copy, in
	// which each chunk is a zstd frame of its own.
	Zstd Encoded `json:"zstd,omitzero"`
}

// TableObject returns the table as an object.
func (c Chunks) TableObject() Object { return Object{SHA256: c.SHA256, Size: c.Size} }

// Encoded describes a file that decodes to an object.
type Encoded struct {
	Size int64 `json:"size"`
	Tag  Tag   `json:"tag"`
}

// A Patch describes a file that makes an object out of the object From: a delta, or
// a zstd frame whose raw dictionary is From.
type Patch struct {
	From Digest `json:"from"`

	// FromTag is the Zstd tag of From if that was published compressed. With it a
	// later build can download From and make the next patch.
	FromTag Tag `json:"fromTag,omitzero"`

	Encoded

	// Pack is set if a pack holds a copy of the patch, among others of the same build.
	Pack Place `json:"pack,omitzero"`
}

// Packed reports whether a pack holds a copy of the patch.
func (p Patch) Packed() bool { return p.Pack.Size > 0 }

// A File is one immutable file of a release.
type File struct {
	Path string // relative to the head's folder, with slashes
	Size int64
}

// Compressed reports whether the object is published compressed.
func (o Object) Compressed() bool { return o.Zstd.Size > 0 }

// File returns the file that holds the whole object. A pack holds the same bytes.
func (o Object) File() File {
	if o.Compressed() {
		return File{objectPath(o.SHA256, "."+o.Zstd.Tag.String()+".zst"), o.Zstd.Size}
	}
	return File{objectPath(o.SHA256, ""), o.Size}
}

// StoredSize returns the size of [Object.File].
func (o Object) StoredSize() int64 {
	if o.Compressed() {
		return o.Zstd.Size
	}
	return o.Size
}

// PatchFile returns the file that holds one of the object's patches.
func (o Object) PatchFile(p Patch) File {
	return File{objectPath(o.SHA256, "."+p.Tag.String()+".patch"), p.Size}
}

// DeltaFile returns the file that holds one of the object's deltas.
func (o Object) DeltaFile(p Patch) File {
	return File{objectPath(o.SHA256, "."+p.Tag.String()+".delta"), p.Size}
}

// HasChunks reports whether the object has a chunk table.
func (o Object) HasChunks() bool { return o.Chunks.Size > 0 }

// ChunkFile returns the file from which the object's chunks are read by range.
func (o Object) ChunkFile() File {
	return Object{SHA256: o.SHA256, Size: o.Size, Zstd: o.Chunks.Zstd}.File()
}

// Files returns the object's own file, then those of its patches, deltas and chunks.
func (o Object) Files() []File {
	files := []File{o.File()}
	for _, p := range o.Patches {
		files = append(files, o.PatchFile(p))
	}
	for _, p := range o.Deltas {
		files = append(files, o.DeltaFile(p))
	}
	if o.HasChunks() {
		files = append(files, o.Chunks.TableObject().File())
		if f := o.ChunkFile(); f != files[0] {
			files = append(files, f)
		}
	}
	return files
}

// FromPath returns the path of the file that holds the patch's source, and
// whether that file is compressed.
func (p Patch) FromPath() (path string, compressed bool) {
	if p.FromTag == (Tag{}) {
		return objectPath(p.From, ""), false
	}
	return objectPath(p.From, "."+p.FromTag.String()+".zst"), true
}

// Validate reports a description that no build could have written.
func (o Object) Validate() error {
	if o.SHA256 == (Digest{}) {
		return fmt.Errorf("an object has no sha256")
	}
	negative := o.Size < 0 || o.Zstd.Size < 0 || o.Chunks.Size < 0 || o.Chunks.Zstd.Size < 0
	for _, p := range slices.Concat(o.Patches, o.Deltas) {
		negative = negative || p.Size < 0 || p.Pack.Size < 0
		if p.Packed() && (p.Pack.Offset < 0 || p.Size > MaxPackedSize || p.Pack.Offset > p.Pack.Size-p.Size) {
			return fmt.Errorf("a patch of object %s does not fit in its pack", o.SHA256)
		}
	}
	if negative {
		return fmt.Errorf("object %s has a negative size", o.SHA256)
	}
	return nil
}

// objectPath spreads objects over 256 folders, which keeps each small enough for
// any file system.
func objectPath(d Digest, suffix string) string {
	name := d.String()
	return "objects/" + name[:2] + "/" + name + suffix
}
