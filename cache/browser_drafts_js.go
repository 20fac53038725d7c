package cache

import (
	"cmp"
	"time"

	"github.com/satchel/satchel/internal/base/lean"
	"github.com/satchel/satchel/internal/store/webdb"
)

// tailDelay is how long the bytes of a draft's unfinished piece stay unsaved. Each
// save writes the whole piece again.
const tailDelay = 500 * time.Millisecond

// A draft's row is keyed by its key and its content's ID, so that two tabs that
// download the same thing each have their own. It holds the size and the note.
func draftKey(key Key, id webdb.ID) string { return string(key[:]) + numbers(int64(id)) }

func splitDraftKey(row string) (key Key, id webdb.ID) {
	n := copy(key[:], row)
	return key, webdb.ID(number(row[n:], 0))
}

// storedDrafts returns the contents stored under a key, the longest first.
func (s *browser) storedDrafts(key Key) (found []pieceRun) {
	for name, row := range s.db.Rows(webdb.Drafts) {
		if k, id := splitDraftKey(name); k == key {
			found = append(found, pieceRun{id, number(row, 0)})
		}
	}
	lean.SortFunc(found, func(a, b pieceRun) int { return cmp.Compare(b.size, a.size) })
	return found
}

// reserve keeps the page's other writers from a key.
func (s *browser) reserve(key Key) error {
	return s.locked(func() error {
		if _, taken := s.writing[key]; taken {
			return ErrInUse
		}
		s.writing[key] = nil
		return nil
	})
}

// Draft starts afresh beside a draft that another tab is writing.
func (s *browser) Draft(key Key, size int64) (Draft, error) {
	if err := s.reserve(key); err != nil {
		return nil, err
	}
	d := &browserDraft{store: s, key: key, expected: size}
	d.restart("")
	for _, c := range s.storedDrafts(key) {
		if s.db.Claim(c.id) == nil && d.resume(c.id) {
			break
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writing[key] = d
	return d, nil
}

func (s *browser) ListDrafts() (list []DraftEntry, err error) {
	if err := s.usable(); err != nil {
		return nil, err
	}
	longest := map[Key]int64{}
	for name, row := range s.db.Rows(webdb.Drafts) {
		key, _ := splitDraftKey(name)
		longest[key] = max(longest[key], number(row, 0))
	}
	for key, size := range longest {
		list = append(list, DraftEntry{Key: key, Size: size})
	}
	return list, nil
}

func (s *browser) DeleteDrafts(keys ...Key) error {
	for _, key := range keys {
		if s.reserve(key) != nil {
			continue
		}
		for _, c := range s.storedDrafts(key) {
			// Without locks, drafts of earlier visits could otherwise never go. A tab that
			// is writing one ends up with a miss.
			if webdb.CanClaim() && s.db.Claim(c.id) != nil {
				continue
			}
			if name := draftKey(key, c.id); s.db.Get(webdb.Drafts, name) != "" { // not committed meanwhile
				s.db.Set(webdb.Drafts, name, "")
				s.db.Drop(c.id)
			}
			s.db.Unclaim(c.id)
		}
		s.mu.Lock()
		delete(s.writing, key)
		s.mu.Unlock()
	}
	return s.usable()
}

// saveTails saves the unfinished piece of every open draft.
func (s *browser) saveTails() {
	_ = s.locked(func() error { // a closed store has done so
		if s.tailTimer != nil {
			s.tailTimer.Stop()
			s.tailTimer = nil
		}
		for _, d := range s.writing {
			if d != nil {
				d.save()
			}
		}
		return nil
	})
}
