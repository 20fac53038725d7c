package indexes

import (
	"slices"
	"time"

	"github.com/satchel/satchel/internal/format/release"
)

// An acceptedHead is the last head that was accepted from one URL. The next must be ahead of it by its
// number or by its date, so neither a wrong number, a wrong date nor a destination that is made anew
// shuts out later heads. Each host numbers its own, so those of two URLs are never compared.
type acceptedHead struct {
	URL  string `json:"url"` // a fingerprint
	Head []byte `json:"head"`

	// When the numbers begin again, the old heads are ahead by number. These keep them from being replayed.
	After    time.Time `json:"after,omitzero"`     // no head has an earlier date
	Misdated uint64    `json:"misdated,omitempty"` // heads up to this number that are dated in the future are old

	// Doubtful is like After, but lay in the future: the publisher's clock was wrong, or this one is. While it
	// still does, it holds only for heads that do too.
	Doubtful time.Time `json:"doubtful,omitzero"`
}

// admits reports whether a head may follow last, which is a's.
func (a acceptedHead) admits(head, last *release.Head, now time.Time) bool {
	switch misdated := release.Incredible(head.Published, now); {
	case head.Sequence == last.Sequence && head.Published.Equal(last.Published):
		return true
	case !a.After.IsZero() && !head.Published.After(a.After), misdated && head.Sequence <= a.Misdated:
		return false
	case !a.Doubtful.IsZero() && !head.Published.After(a.Doubtful) && (misdated || !release.Incredible(a.Doubtful, now)):
		return false
	case head.Sequence > last.Sequence:
		return true
	case misdated != release.Incredible(last.Published, now):
		return !misdated
	}
	return head.Published.After(last.Published)
}

// maxAcceptedHeads bounds the list for an index URL that has a player's name in it.
const maxAcceptedHeads = 16

// acceptedHeads are in order, the latest first. A list is never changed in place.
type acceptedHeads []acceptedHead

// accept returns the list with a revision's head as the last from its URL.
func (t trust) accept(all acceptedHeads, r *revision, now time.Time) acceptedHeads {
	a, last := t.lastAccepted(all, r.origin.From, r.head.Channel)
	wasMisdated := last != nil && release.Incredible(last.Published, now)
	switch misdated := release.Incredible(r.head.Published, now); {
	case misdated && t.hasKeys() && (!wasMisdated || a.After.IsZero()):
		// Its date says nothing, but what replaces it will be published after today.
		a.After = now.Add(-release.ClockError).UTC()
		if last != nil && !wasMisdated && last.Published.After(a.After) {
			a.After = last.Published
		}
	case last == nil || r.head.Sequence >= last.Sequence:
	case wasMisdated && !misdated:
		a.Misdated = last.Sequence
	case wasMisdated:
		a.Doubtful = last.Published
	case r.head.Published.After(last.Published):
		a.After = last.Published
	}
	a.URL, a.Head = r.origin.From, r.origin.Head
	others := slices.DeleteFunc(slices.Clone(all), func(other acceptedHead) bool { return other.URL == a.URL })
	return append(acceptedHeads{a}, others[:min(len(others), maxAcceptedHeads-1)]...)
}

// lastAccepted returns no head if the list has none from that URL and channel which today's keys accept.
func (t trust) lastAccepted(all acceptedHeads, url, channel string) (acceptedHead, *release.Head) {
	for _, a := range all {
		if a.URL == url {
			if head, err := release.DecodeHead(a.Head); err == nil && head.Channel == channel && t.checkSignature(head) == nil {
				return a, head
			}
		}
	}
	return acceptedHead{}, nil
}
