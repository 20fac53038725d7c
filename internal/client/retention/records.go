package retention

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satchel/satchel/cache"
)

// A record's name starts with the version of its format.
const (
	aliasPrefix    = "v1/url/"
	fallbackPrefix = "v1/fallback/"
	pinPrefix      = "v1/pins/"
)

// An Alias says what a URL gave when it was last downloaded.
type Alias struct {
	Digest       cache.Digest `json:"-"`
	Size         int64        `json:"size"`
	ETag         string       `json:"etag,omitempty"`
	LastModified string       `json:"lastModified,omitempty"`

	// When holds the variables that made the URL, with which collection finds out
	// whether an index still names it.
	When map[string]string `json:"when,omitempty"`
}

func recordName(prefix string, id ID) string { return prefix + hex.EncodeToString(id.Key[:]) }

// Alias returns what is known about a hashless object.
func (s *Stock) Alias(id ID) (a Alias, ok bool) {
	data, err := s.Record(recordName(aliasPrefix, id))
	if err != nil || len(data) < len(a.Digest) {
		return a, false
	}
	a.Digest = cache.Digest(data)
	err = json.Unmarshal(data[len(a.Digest):], &a)
	return a, err == nil
}

// SetAlias records what a URL gave.
func (s *Stock) SetAlias(id ID, a Alias) error {
	data, err := json.Marshal(a)
	if err != nil {
		return err
	}
	s.tidy.Lock()
	defer s.tidy.Unlock()
	s.pinCache = nil // a pin may stand for another object now
	s.ledger.reprieve(a.Digest)
	s.fills.add(a.When)
	return s.SetRecord(recordName(aliasPrefix, id), append(a.Digest[:], data...))
}

// Aliases returns the identities that have an alias.
func (s *Stock) Aliases() ([]ID, error) { return s.listIDs(aliasPrefix) }

func (s *Stock) listIDs(prefix string) ([]ID, error) {
	names, err := s.ListRecords(prefix)
	var ids []ID
	for _, name := range names {
		if key, err := hex.DecodeString(name[len(prefix):]); err == nil && len(key) == len(cache.Key{}) {
			ids = append(ids, ID{cache.Key(key), true})
		}
	}
	return ids, err
}

// DigestOf returns the digest that an identity stands for, if it is known.
func (s *Stock) DigestOf(id ID) (cache.Digest, bool) {
	if !id.Hashless {
		return cache.Digest(id.Key), true
	}
	a, ok := s.Alias(id)
	return a.Digest, ok
}

// FellBack reports whether a request for a URL has ever been served by a fallback.
// It does not say that the URL is missing, only that nobody need wait to find out.
func (s *Stock) FellBack(id ID) bool {
	_, err := s.Record(recordName(fallbackPrefix, id))
	return err == nil
}

// SetFellBack records what FellBack reports.
func (s *Stock) SetFellBack(id ID) error {
	if s.FellBack(id) {
		return nil
	}
	return s.SetRecord(recordName(fallbackPrefix, id), []byte{1})
}

// A PinKind tells why objects are pinned.
type PinKind string

// The kinds of pin set. Each index URL has one set of each.
const (
	KeptPins  PinKind = "kept/"
	IndexPins PinKind = "indexes/"
)

const pinSize = len(cache.Key{}) + 1

// SetPins replaces a set of pins, which outlives the process. With add, the set's
// old members stay.
func (s *Stock) SetPins(kind PinKind, owner string, ids []ID, add bool) error {
	s.tidy.Lock()
	defer s.tidy.Unlock()
	name := pinPrefix + string(kind) + owner
	old, err := s.Vital(name)
	if err != nil {
		return err
	}
	if add {
		ids = slices.Concat(ids, decodePins(old))
	}
	pins := make([][pinSize]byte, len(ids))
	for i, id := range ids {
		if copy(pins[i][:], id.Key[:]); id.Hashless {
			pins[i][pinSize-1] = 1
		}
	}
	slices.SortFunc(pins, func(a, b [pinSize]byte) int { return bytes.Compare(a[:], b[:]) })
	var data []byte
	for _, pin := range slices.Compact(pins) {
		data = append(data, pin[:]...)
	}
	if bytes.Equal(data, old) {
		return nil
	}
	s.pinsChanged()
	return s.SetVital(name, data)
}

func decodePins(data []byte) []ID {
	var ids []ID
	for ; len(data) >= pinSize; data = data[pinSize:] {
		ids = append(ids, ID{cache.Key(data), data[pinSize-1] != 0})
	}
	return ids
}

// A pinned maps objects to the reason that they are pinned.
type pinned map[cache.Digest]PinKind

// pins reads every pin set.
func (s *Stock) pins() (pinned, error) {
	names, err := s.listWithVitals(pinPrefix)
	if err != nil {
		return nil, err
	}
	all := pinned{}
	for _, name := range names { // sorted, so an asset that equals an index counts as kept
		kind := KeptPins
		if strings.HasPrefix(name, pinPrefix+string(IndexPins)) {
			kind = IndexPins
		}
		data, err := s.Vital(name)
		if err != nil {
			return nil, fmt.Errorf("read the pins: %w", err)
		}
		for _, id := range decodePins(data) {
			if d, ok := s.DigestOf(id); ok {
				all[d] = kind
			}
		}
	}
	return all, nil
}

// DeleteRecords deletes the records whose names start with prefix.
func (s *Stock) DeleteRecords(prefix string) error {
	names, err := s.listWithVitals(prefix)
	s.vitals.mu.Lock()
	defer s.vitals.mu.Unlock()
	err = errors.Join(err, s.vitals.deleteSpares(prefix))
	for _, name := range names {
		if err == nil {
			delete(s.vitals.values, name)
			err = s.SetRecord(name, nil)
		}
	}
	return err
}

// Unpin drops every pin set of one kind.
func (s *Stock) Unpin(kind PinKind) error {
	s.tidy.Lock()
	defer s.tidy.Unlock()
	s.pinsChanged()
	return s.DeleteRecords(pinPrefix + string(kind))
}

func (s *Stock) pinsChanged() {
	s.pinCache = nil
	s.ledger.forgetVictims()
}

// IsKept reports whether an object is among the kept pins.
func (s *Stock) IsKept(d cache.Digest) bool {
	s.tidy.Lock()
	defer s.tidy.Unlock()
	if s.pinCache == nil {
		s.pinCache, _ = s.pins() // unreadable pins keep nothing
	}
	return s.pinCache[d] == KeptPins
}
