package indexes

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/format/release"
)

// ErrUntrusted means that a head or an index was refused for its signature, channel or age.
var ErrUntrusted = errors.New("not trusted")

// trust is what this client demands of a head.
type trust struct {
	keys    []ed25519.PublicKey // with none, signatures are not checked
	channel string              // or "" for the one that the URL names
}

func (t trust) hasKeys() bool { return len(t.keys) > 0 }

// accepts decides whether to follow a head. One that is only stale is declined with no
// error, unless this client has keys: then it may be a replay.
func (t trust) accepts(head *release.Head, from location, st state) (bool, error) {
	if err := cmp.Or(t.checkSignature(head), t.checkChannel(head, from.url)); err != nil {
		return false, err
	}
	if head.Dev {
		return true, nil
	}
	if last := t.lastAccepted(st.accepted, from); last != nil && last.Channel == head.Channel {
		behind := head.Sequence < last.Sequence || head.Sequence == last.Sequence && head.Published.Before(last.Published)
		if behind && t.hasKeys() {
			return false, fmt.Errorf("%w: the head is older than one already seen: it is release %d, and this game has already accepted release %d", ErrUntrusted, head.Sequence, last.Sequence)
		}
		// A later date with a lower sequence is a channel that was deleted and begun again.
		// And if damage has taken every index, an old one is better than none.
		if behind && !head.Published.After(last.Published) && st.current != nil {
			return false, nil
		}
	}
	return st.baked == nil || st.baked.head == nil || !st.baked.head.Supersedes(head, time.Now()), nil
}

// acceptsStored applies today's keys and channel to what an earlier run accepted. An
// index from another URL may be of another channel: it serves until this URL's arrives.
func (t trust) acceptsStored(o origin, at location) bool {
	if o.isBaked() {
		return true
	}
	head, err := release.DecodeHead(o.Head)
	if err != nil {
		return !t.hasKeys()
	}
	return t.checkSignature(head) == nil && (o.From != at.id || t.checkChannel(head, at.url) == nil)
}

func (t trust) checkSignature(head *release.Head) error {
	if !t.hasKeys() {
		return nil
	}
	if err := head.Verify(t.keys); err != nil {
		return fmt.Errorf("%w: %w", ErrUntrusted, err)
	}
	return nil
}

// checkChannel refuses a head that is not for the configured channel, or else for the
// one in its URL's file name. A client with no key has nothing to defend, so it takes any
// channel from a URL that plainly names none, such as that of a game's own server.
func (t trust) checkChannel(head *release.Head, url string) error {
	channel, name := t.channel, FileName(url)
	namesOne := path.Ext(name) == ".json" && name != "index.json" && name != "manifest.json"
	if channel == "" && (namesOne || t.hasKeys()) {
		channel = strings.TrimSuffix(name, path.Ext(name))
	}
	if channel != "" && head.Channel != channel {
		return fmt.Errorf("%w: the head is for channel %q, and this client expects %q: promote the release instead of copying its head, or set the client's channel",
			ErrUntrusted, head.Channel, channel)
	}
	return nil
}

// An acceptedHead is the last head that was accepted from one URL. No later head from there
// may be older. Each host numbers its own heads, so those of two URLs are never compared.
type acceptedHead struct {
	URL  string `json:"url"` // a fingerprint
	Head []byte `json:"head"`
}

// maxAcceptedHeads bounds the list for an index URL that has a player's name in it.
const maxAcceptedHeads = 16

// acceptedHeads are in order, the latest first. A list is never changed in place.
type acceptedHeads []acceptedHead

func (all acceptedHeads) with(latest acceptedHead) acceptedHeads {
	others := slices.DeleteFunc(slices.Clone(all), func(a acceptedHead) bool { return a.URL == latest.URL })
	return append(acceptedHeads{latest}, others[:min(len(others), maxAcceptedHeads-1)]...)
}

// lastAccepted returns nil if the list has no head from that URL which today's keys accept.
func (t trust) lastAccepted(all acceptedHeads, from location) *release.Head {
	for _, a := range all {
		if a.URL == from.id {
			if head, err := release.DecodeHead(a.Head); err == nil && t.checkSignature(head) == nil {
				return head
			}
		}
	}
	return nil
}
