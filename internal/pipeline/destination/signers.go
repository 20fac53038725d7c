package destination

import (
	"crypto/ed25519"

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

// Warning says what the change means for players. It is empty for [KeysKept].
func (k KeyChange) Warning() string {
	switch k {
	case KeysReplaced:
		return "the release before was not signed by this key; players accept this one only if their game trusts the new key"
	case KeysDropped:
		return "the release before was also signed by another key; games that trust only that one get no more updates"
	}
	return ""
}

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
