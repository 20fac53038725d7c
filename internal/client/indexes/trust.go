package indexes

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"path"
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
func (t trust) accepts(head *release.Head, from location, st state, now time.Time) (bool, error) {
	if err := cmp.Or(t.checkSignature(head), t.checkChannel(head, from.url)); err != nil {
		return false, err
	}
	if head.Dev {
		return true, nil
	}
	if a, last := t.lastAccepted(st.accepted, from.id, head.Channel); last != nil && !a.admits(head, last, now) {
		if t.hasKeys() {
			return false, fmt.Errorf("%w: the head is older than one already seen: it is release %d, and this game has already accepted release %d", ErrUntrusted, head.Sequence, last.Sequence)
		}
		if st.current != nil { // if damage has taken every index, an old one is better than none
			return false, nil
		}
	}
	return st.baked == nil || st.baked.head == nil || !st.baked.head.Supersedes(head, now), nil
}

// acceptsStored applies today's keys and channel to what an earlier run accepted. An
// index from another URL may be of another channel: it serves until this URL's arrives.
func (t trust) acceptsStored(r *revision, at location) bool {
	if r.origin.isBaked() {
		return true
	}
	if r.head == nil {
		return !t.hasKeys()
	}
	return t.checkSignature(r.head) == nil && (r.origin.From != at.id || t.checkChannel(r.head, at.url) == nil)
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
