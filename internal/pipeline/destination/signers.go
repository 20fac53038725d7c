package destination

import (
	"crypto/ed25519"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
)

// Signers are the keys that sign a head, each once. With none, it is unsigned.
type Signers []ed25519.PrivateKey

// A KeyChange says which signatures of one head the next will lack.
type KeyChange int

// The key changes, from the mildest.
const (
	KeysKept     KeyChange = iota
	KeysDropped            // some of its keys sign again, and some do not
	KeysReplaced           // none does: a key is being rotated, or is the wrong one, or that head was altered
)

// After returns what these signers change if they follow a head, which may be nil.
func (s Signers) After(h *release.Head) KeyChange {
	if h == nil || len(s) == 0 {
		return KeysKept
	}
	switch s.countIn(h) {
	case h.Signatures():
		return KeysKept
	case 0:
		return KeysReplaced
	}
	return KeysDropped
}

// signed reports whether the head has the signatures of these signers and of no others.
// No signers are content with any head.
func (s Signers) signed(h *release.Head) bool {
	return len(s) == 0 || len(s) == h.Signatures() && s.countIn(h) == len(s)
}

func (s Signers) countIn(h *release.Head) (count int) {
	for _, key := range s {
		if h.Verify([]ed25519.PublicKey{release.PublicKey(key)}) == nil {
			count++
		}
	}
	return count
}

// inOrderOf puts first the key that signed a head first. The oldest clients check only
// the first signature, so the order of a user's flags must not take it from them.
func (s Signers) inOrderOf(h *release.Head) Signers {
	i := slices.IndexFunc(s, func(key ed25519.PrivateKey) bool { return h != nil && h.SignedFirstBy(release.PublicKey(key)) })
	if i <= 0 {
		return s
	}
	return slices.Concat(s[i:i+1], s[:i], s[i+1:])
}
