package release

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// The first key's signature covers every other member of the head. So further keys sign
// before it, and it then covers theirs.

// MaxSignatures bounds the signatures of a head, and so the work of checking them.
const MaxSignatures = 8

// signingContext keeps a head's signature from being valid for anything else.
const signingContext = "satchel head\n"

func signedMessage(text []byte) []byte { return append([]byte(signingContext), text...) }

// sign sets Signature by the first key, and Cosignatures by the rest.
func (h *Head) sign(keys []ed25519.PrivateKey) error {
	h.Signature, h.Cosignatures = nil, nil
	if len(keys) == 0 {
		return nil
	}
	if len(keys) > MaxSignatures {
		return fmt.Errorf("at most %d keys can sign it", MaxSignatures)
	}
	message, err := h.message()
	if err != nil {
		return err
	}
	for _, key := range keys[1:] {
		h.Cosignatures = append(h.Cosignatures, ed25519.Sign(key, message))
	}
	if message, err = h.message(); err != nil {
		return err
	}
	h.Signature = ed25519.Sign(keys[0], message)
	return nil
}

// message returns what a key signs for the head as it stands.
func (h *Head) message() ([]byte, error) {
	data, err := json.Marshal(h)
	if err != nil {
		return nil, err
	}
	text, _, err := cutMember(data, "signature")
	return signedMessage(text), err
}

// cutMember returns a JSON object without one member, with the rest sorted and white
// space removed, and that member's value. Members unknown to this version stay.
func cutMember(object []byte, name string) (rest, value []byte, err error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(object, &members); err != nil {
		return nil, nil, err
	}
	value = members[name]
	delete(members, name)
	rest, err = json.Marshal(members)
	return rest, value, err
}

// splitSignature returns the text that a head's signature covers, and the signature.
func splitSignature(data []byte) (signed, signature []byte, err error) {
	signed, value, err := cutMember(data, "signature")
	if err != nil || value == nil {
		return signed, nil, err
	}
	var text string
	if err = json.Unmarshal(value, &text); err == nil {
		signature, err = base64.StdEncoding.Strict().DecodeString(text)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("signature: %w", err)
	}
	return signed, signature, nil
}

// Signatures returns how many signatures the head carries, valid or not.
func (h *Head) Signatures() int { return min(len(h.Signature), 1) + len(h.Cosignatures) }

func (h *Head) signedBy(key ed25519.PublicKey) bool {
	return ed25519.Verify(key, signedMessage(h.signed), h.Signature)
}

func (h *Head) cosignedBy(key ed25519.PublicKey) bool {
	text, _, err := cutMember(h.signed, "cosignatures")
	return err == nil && slices.ContainsFunc(h.Cosignatures, func(signature []byte) bool {
		return ed25519.Verify(key, signedMessage(text), signature)
	})
}

// Verify checks that one of the keys signed a head that DecodeHead returned.
func (h *Head) Verify(keys []ed25519.PublicKey) error {
	if len(h.Signature) == 0 {
		return errors.New("the head is not signed")
	}
	if slices.ContainsFunc(keys, h.signedBy) || slices.ContainsFunc(keys, h.cosignedBy) {
		return nil
	}
	return errors.New("the head's signature matches no trusted key: it was altered, or signed with another key")
}

// PublicKey returns the public half of a signing key.
func PublicKey(key ed25519.PrivateKey) ed25519.PublicKey {
	public, _ := key.Public().(ed25519.PublicKey) // it has no other type
	return public
}

// FormatPublicKey returns a key as the text that users copy.
func FormatPublicKey(key ed25519.PublicKey) string { return fmt.Sprintf("%x", []byte(key)) }

// ParsePublicKey is the inverse of [FormatPublicKey]. Its error does not repeat
// the text, which might be a private key given by mistake.
func ParsePublicKey(text string) (ed25519.PublicKey, error) {
	key := make(ed25519.PublicKey, ed25519.PublicKeySize)
	if decodeHex(key, []byte(strings.TrimSpace(text)), "a key") != nil {
		return nil, errors.New("not a public key: want the 64 hexadecimal digits that satchel keygen printed")
	}
	return key, nil
}
