package release

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/base/textfile"
)

// MaxHeadSize bounds a head. One with a hundred version ranges takes a tenth.
const MaxHeadSize = 1 << 20

// signingContext keeps a head's signature from being valid for anything else.
const signingContext = "satchel head\n"

// A Head names the current indexes of one channel. It is the only file of a
// release that is ever overwritten.
type Head struct {
	Format   int    `json:"format"`
	Channel  string `json:"channel"`
	Sequence uint64 `json:"sequence"`

	// Published grows with Sequence. It orders heads whose sequences cannot be
	// compared, such as a baked one and one from a host.
	Published time.Time `json:"published"`

	// Dev marks a head from a development server. It takes no part in ordering.
	Dev bool `json:"dev,omitempty"`

	// Problems lists what is wrong with a development server's source folder.
	Problems []string `json:"problems,omitempty"`

	// Pinned marks a baked head whose build must never leave its index.
	Pinned bool `json:"pinned,omitempty"`

	// Indexes is sorted by MinVersion, lowest first.
	Indexes []Range `json:"indexes"`

	// Signature is set by DecodeHead. Encode ignores it.
	Signature []byte `json:"signature,omitempty"`

	signed []byte // what Signature covers
}

// A Range gives the index for the clients from one version up to the next range.
type Range struct {
	// MinVersion is the lowest client version. Empty means that there is none.
	MinVersion string `json:"minVersion,omitempty"`

	Object
}

// IndexFor returns the index for a client version. A client that states no
// version gets the newest.
func (h *Head) IndexFor(version string) (Object, error) {
	for _, r := range slices.Backward(h.Indexes) {
		if version == "" || r.MinVersion == "" || CompareVersions(r.MinVersion, version) <= 0 {
			return r.Object, nil
		}
	}
	return Object{}, Outdated(fmt.Errorf("channel %q has no content for client version %s: update the game", h.Channel, version))
}

// Encode returns the head as JSON, signed if key is not nil.
func (h *Head) Encode(key ed25519.PrivateKey) ([]byte, error) {
	out := *h
	out.Format, out.Signature = Format, nil
	if key != nil {
		unsigned, err := json.Marshal(&out)
		if err != nil {
			return nil, fmt.Errorf("encode the head: %w", err)
		}
		signed, _, err := splitSignature(unsigned)
		if err != nil {
			return nil, fmt.Errorf("encode the head: %w", err)
		}
		out.Signature = ed25519.Sign(key, append([]byte(signingContext), signed...))
	}
	data, err := json.MarshalIndent(&out, "", " ")
	if err != nil {
		return nil, fmt.Errorf("encode the head: %w", err)
	}
	return append(data, '\n'), nil
}

// DecodeHead reads a head. It does not check the signature: see [Head.Verify].
func DecodeHead(data []byte) (*Head, error) {
	if len(data) > MaxHeadSize {
		return nil, fmt.Errorf("the head is larger than the limit of %d bytes", MaxHeadSize)
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, fmt.Errorf("read the head: %w", err)
	}
	signed, signature, err := splitSignature(text)
	if err != nil {
		return nil, fmt.Errorf("read the head: %w", err)
	}
	// The fields come from the signed bytes, so that nothing unsigned can set one.
	h := new(Head)
	err = json.Unmarshal(signed, h)
	if h.Format != 0 || err == nil {
		if err := CheckFormat("head", h.Format); err != nil {
			return nil, err
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read the head: %w", err)
	}
	h.signed, h.Signature = signed, signature
	if h.Channel == "" || len(h.Indexes) == 0 {
		return nil, errors.New("the head names no channel or no index")
	}
	for _, r := range h.Indexes {
		if err := r.Validate(); err != nil {
			return nil, fmt.Errorf("read the head: %w", err)
		}
		if max(r.Size, r.Zstd.Size) > MaxIndexSize {
			return nil, fmt.Errorf("the head names an index of %d bytes, above the limit of %d", r.Size, MaxIndexSize)
		}
	}
	return h, nil
}

// splitSignature returns the head without its signature, with members sorted and
// white space removed, and the signature. Members unknown to this version are
// covered too.
func splitSignature(data []byte) (signed, signature []byte, err error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return nil, nil, err
	}
	if raw, ok := members["signature"]; ok {
		var text string
		if err := json.Unmarshal(raw, &text); err != nil {
			return nil, nil, fmt.Errorf("signature: %w", err)
		}
		if signature, err = base64.StdEncoding.Strict().DecodeString(text); err != nil {
			return nil, nil, fmt.Errorf("signature: %w", err)
		}
		delete(members, "signature")
	}
	signed, err = json.Marshal(members)
	return signed, signature, err
}

// Verify checks that one of the keys signed a head that DecodeHead returned.
func (h *Head) Verify(keys []ed25519.PublicKey) error {
	if len(h.Signature) == 0 {
		return errors.New("the head is not signed")
	}
	message := append([]byte(signingContext), h.signed...)
	for _, key := range keys {
		if ed25519.Verify(key, message, h.Signature) {
			return nil
		}
	}
	return errors.New("the head's signature matches no trusted key: it was altered, or signed with another key")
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
