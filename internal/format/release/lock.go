package release

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/satchel/satchel/internal/base/lean"
)

// A Lock is all that an index shows of a locked bundle. The bundle's concepts are in its part,
// which is an index of its own. Package seal has the cryptography.
type Lock struct {
	Bundle string `json:"bundle"`

	// Place is how many of the index's open bundles come before this one.
	Place int `json:"place,omitempty"`

	// KeyID tells which key fits. Key is that key, once the bundle is open to all players.
	KeyID Digest `json:"keyId"`
	Key   Digest `json:"key,omitzero"`

	// Content is a keyed digest of what a game gets from the bundle, however it is downloaded.
	Content Digest `json:"content"`

	// Entry is the encrypted description of the part.
	Entry []byte `json:"entry"`

	// Inventory holds an [Inventory]. Games do not read it.
	Inventory Object `json:"inventory"`
}

// IsOpen reports whether the lock publishes its key.
func (l Lock) IsOpen() bool { return l.Key != Digest{} }

// Lock returns the lock of a bundle, if it has one.
func (x *Index) Lock(bundle string) (Lock, bool) {
	for _, l := range x.Locks {
		if l.Bundle == bundle {
			return l, true
		}
	}
	return Lock{}, false
}

// A SealedName names an encrypted file: 32 bytes that stand for its plain text, and its [Tag].
type SealedName [36]byte

// Path returns where a destination holds the file.
func (n SealedName) Path() string {
	return objectPath(Digest(n[:32]), "."+Tag(n[32:]).String()+".locked")
}

// MarshalText implements [encoding.TextMarshaler].
func (n SealedName) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, n[:]), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (n *SealedName) UnmarshalText(text []byte) error { return decodeHex(n[:], text, "a sealed name") }

// SealedNames gives the name of each file of a locked bundle, by the path that it would have in the open.
type SealedNames map[string]SealedName

// An Inventory lets tools that have no key copy, check and prune a locked bundle.
type Inventory struct {
	Format int                  `json:"format"`
	Sizes  map[SealedName]int64 `json:"files"`

	// Concepts has a keyed digest of each name that only this bundle has, in order.
	Concepts []string `json:"concepts"`

	// Variants leaves out the concepts that are in Concepts and have no conditions. It is nil if it is not known.
	Variants Outline `json:"variants,omitzero"`
}

// An Outline has the conditions of each variant of a locked bundle, by its concept's keyed digest.
// They lack the quality, and all but the language are keyed digests too.
type Outline map[string][]map[string]string

// Outlines returns those of two inventories, in as much detail as both have.
func Outlines(a, b Inventory) (Outline, Outline) {
	outline := func(v, other Inventory) Outline {
		o := Outline{}
		for _, mark := range v.Concepts {
			o[mark] = []map[string]string{nil}
		}
		if other.Variants != nil || len(other.Concepts) == 0 {
			maps.Copy(o, v.Variants)
		}
		return o
	}
	return outline(a, b), outline(b, a)
}

// DecodeInventory reads an inventory.
func DecodeInventory(data []byte) (v Inventory, _ error) {
	if err := json.Unmarshal(data, &v); err != nil {
		return v, fmt.Errorf("read the inventory: %w", err)
	}
	return v, CheckFormat("inventory", v.Format)
}

// Files returns the bundle's files, in order of path.
func (v Inventory) Files() (files []File) {
	for name, size := range v.Sizes {
		files = append(files, File{name.Path(), size})
	}
	lean.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	return files
}
