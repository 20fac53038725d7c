package release

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/base/textfile"
)

// MaxHeadSize bounds a head. One with a hundred version ranges takes a tenth.
const MaxHeadSize = 1 << 20

// A Head names the current indexes of one channel. It is the only file of a
// release that is ever overwritten.
type Head struct {
	Format   int    `json:"format"`
	Channel  string `json:"channel"`
	Sequence uint64 `json:"sequence"`

	// Published grows with Sequence, unless a head had a date that is [Incredible].
	Published time.Time `json:"published"`

	// Dev marks a head from a development server. It takes no part in ordering.
	Dev bool `json:"dev,omitempty"`

	// Problems lists what is wrong with a development server's source folder.
	Problems []string `json:"problems,omitempty"`

	// Edits are to be applied to the index of a development server. See [BaseParameter].
	Edits []Edit `json:"edits,omitempty"`

	// Pinned marks a baked head whose build must never leave its index.
	Pinned bool `json:"pinned,omitempty"`

	// Replaces lists, in a baked head, the indexes of the releases that came before its content.
	// It is nil if those are not known. See [Head.Supersedes].
	Replaces []Tag `json:"replaces,omitzero"`

	// Basis is set from a build that had a base until its release reaches the base's channel, or live.
	Basis *Basis `json:"basis,omitempty"`

	// Indexes is sorted by MinVersion, lowest first.
	Indexes []Range `json:"indexes"`

	// Rollout is set while only some players get a newer release. See [Head.ForPlayer].
	Rollout *Rollout `json:"rollout,omitempty"`

	// DecodeHead sets the signatures, and Encode ignores them. Signature is by the
	// first key, and Cosignatures are by any others.
	Cosignatures [][]byte `json:"cosignatures,omitempty"`
	Signature    []byte   `json:"signature,omitempty"`

	signed []byte // what Signature covers
}

// A Range gives the index for the clients from one version up to the next range.
type Range struct {
	// MinVersion is the lowest client version. Empty means that there is none.
	MinVersion string `json:"minVersion,omitempty"`

	Object
}

// ClockError is how far two clocks may disagree without either being wrong.
const ClockError = 24 * time.Hour

// Incredible reports whether a date lies so far ahead that it comes from a wrong clock.
func Incredible(date, now time.Time) bool { return date.After(now.Add(ClockError)) }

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

// Encode returns the head as JSON, signed by each key that is not nil.
func (h *Head) Encode(keys ...ed25519.PrivateKey) ([]byte, error) {
	out := *h
	out.Format = Format
	keys = slices.DeleteFunc(slices.Clone(keys), func(key ed25519.PrivateKey) bool { return key == nil })
	if err := out.sign(keys); err != nil {
		return nil, fmt.Errorf("encode the head: %w", err)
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
		return nil, fmt.Errorf("the head has %d bytes, which is larger than the limit of %d bytes", len(data), MaxHeadSize)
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
	if h.Channel == "" || len(h.Indexes) == 0 || h.Rollout != nil && len(h.Rollout.Indexes) == 0 {
		return nil, errors.New("the head names no channel or no index")
	}
	if h.Signatures() > MaxSignatures {
		return nil, fmt.Errorf("the head has %d signatures, above the limit of %d", h.Signatures(), MaxSignatures)
	}
	for _, r := range h.AllRanges() {
		if err := r.Validate(); err != nil {
			return nil, fmt.Errorf("read the head: %w", err)
		}
		if max(r.Size, r.Zstd.Size) > MaxIndexSize {
			return nil, fmt.Errorf("the head names an index of %d bytes, above the limit of %d", r.Size, MaxIndexSize)
		}
	}
	return h, nil
}
