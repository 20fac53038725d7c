package indexes

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
)

// ErrUntrusted means that a head or an index was refused for its signature, channel or age.
var ErrUntrusted = errors.New("not trusted")

// trusts checks a head's signature, if this client has keys.
func (s *Shelf) trusts(head *release.Head) error {
	if len(s.opts.Keys) == 0 {
		return nil
	}
	if err := head.Verify(s.opts.Keys); err != nil {
		return fmt.Errorf("%w: %w", ErrUntrusted, err)
	}
	return nil
}

// accepts decides about a head, given the last from its URL. One that is merely stale is
// declined with no error, unless this client has keys, and so has reason to care.
func (s *Shelf) accepts(head *release.Head, url string, last *release.Head) (bool, error) {
	if err := s.trusts(head); err != nil {
		return false, err
	}
	if err := s.checkChannel(head, url); err != nil {
		return false, err
	}
	signed := len(s.opts.Keys) > 0
	s.mu.Lock()
	defer s.mu.Unlock()
	if head.Dev {
		return true, nil
	}
	if last != nil && last.Channel == head.Channel {
		behind := head.Sequence < last.Sequence || head.Sequence == last.Sequence && head.Published.Before(last.Published)
		if behind && signed {
			return false, fmt.Errorf("%w: the head is older than one already seen: sequence %d, after %d", ErrUntrusted, head.Sequence, last.Sequence)
		}
		// A later date with a lower number is a channel that was deleted and begun again.
		// And if damage has taken every index, an old one is better than none.
		if behind && !head.Published.After(last.Published) && s.current != nil {
			return false, nil
		}
	}
	if b := s.baked; b != nil && b.head != nil && head.Published.Before(b.head.Published) {
		s.opts.Log.Info("the host's head is older than the baked one", "sequence", head.Sequence)
		return false, nil
	}
	return true, nil
}

// checkChannel refuses a head that is not for the configured channel, or else for the
// one in its URL's file name. A client with no key has nothing to defend, so it takes any
// channel from a URL that plainly names none, such as that of a game's own server.
func (s *Shelf) checkChannel(head *release.Head, url string) error {
	channel, name := s.opts.Channel, FileName(url)
	namesOne := path.Ext(name) == ".json" && name != "index.json" && name != "manifest.json"
	if channel == "" && (namesOne || len(s.opts.Keys) > 0) {
		channel = strings.TrimSuffix(name, path.Ext(name))
	}
	if channel != "" && head.Channel != channel {
		return fmt.Errorf("%w: the head is for channel %q, and this client expects %q: promote the release instead of copying its head, or set the client's channel",
			ErrUntrusted, head.Channel, channel)
	}
	return nil
}

// trustsStored applies today's keys and channel to what an earlier run accepted. An
// index from another URL may be of another channel: it serves until this URL's arrives.
func (s *Shelf) trustsStored(r *ref, at location) bool {
	if r.URL == "" {
		return true
	}
	head, err := release.DecodeHead(r.Head)
	if err != nil {
		return len(s.opts.Keys) == 0
	}
	return s.trusts(head) == nil && (r.From != at.id || s.checkChannel(head, at.url) == nil)
}
