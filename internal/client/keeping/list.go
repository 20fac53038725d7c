package keeping

import (
	"bytes"
	"encoding/json"
	"errors"
	"sync"

	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
)

// A record's name starts with the version of its format.
const keptPrefix = "v1/kept/"

// A keptList is the content that the game has asked to keep playable offline. All loaders with
// the same index URL share it, in a record. What one of them has said in this run holds for that
// one, whatever other loaders, damage or a full disk do to the record.
type keptList struct {
	cache *retention.Cache
	owner string

	mu      sync.Mutex // guards the fields below, and is held across I/O
	known   bool       // the record has been looked for
	record  []byte     // as it was last found
	stored  view.Selection
	added   view.Selection // by this loader
	dropped view.Selection // by this loader, and perhaps not yet from the record
}

func decodeKept(data []byte) (kept view.Selection) {
	_ = json.Unmarshal(data, &kept) // an empty record keeps nothing; any other was verified, and we wrote it
	return kept
}

func encodeKept(kept view.Selection) []byte {
	data, _ := json.Marshal(kept) // strings always encode
	return data
}

func (l *keptList) read() view.Selection {
	l.mu.Lock()
	defer l.mu.Unlock()
	kept, _ := l.load()
	return kept
}

// load returns the list, and whether the cache has a record of it. It needs the lock.
func (l *keptList) load() (_ view.Selection, recorded bool) {
	data, err := l.cache.Record(keptPrefix + l.owner)
	if err != nil && !l.known {
		data = l.cache.ReadBackup(l.owner)
	}
	if l.known = true; len(data) > 0 && !bytes.Equal(data, l.record) {
		l.record, l.stored = data, decodeKept(data)
	}
	return l.stored.Minus(l.dropped).Plus(l.added), err == nil
}

// add reports whether the list has gained something.
func (l *keptList) add(names view.Selection) (grew bool, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	before, _ := l.load()
	l.added = l.added.Plus(names)
	return !names.Minus(before).IsEmpty(), l.write()
}

// drop takes names from the list, durably.
func (l *keptList) drop(names view.Selection) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.added, l.dropped = l.added.Minus(names), l.dropped.Plus(names)
	return l.write()
}

// save brings the record and its backup into line with the list.
func (l *keptList) save() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	err := l.write()
	if kept, _ := l.load(); l.record != nil || !kept.IsEmpty() {
		l.cache.WriteBackup(l.owner, encodeKept(kept))
	}
	return err
}

// write changes the record, without losing what another process adds meanwhile. It needs the lock.
func (l *keptList) write() (err error) {
	kept, recorded := l.load()
	if recorded && !bytes.Equal(encodeKept(kept), l.record) || !recorded && (l.record != nil || !kept.IsEmpty()) {
		last, dropped, added := l.record, l.dropped, l.added
		err = l.cache.UpdateRecord(keptPrefix+l.owner, func(old []byte) []byte {
			if len(old) == 0 {
				old = last
			}
			return encodeKept(decodeKept(old).Minus(dropped).Plus(added))
		})
	}
	if !l.dropped.IsEmpty() {
		if err = errors.Join(err, l.cache.Sync()); err == nil {
			l.stored, l.record, l.dropped = kept, encodeKept(kept), view.Selection{}
		}
	}
	return err
}
