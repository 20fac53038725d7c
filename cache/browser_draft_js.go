package cache

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/store/webdb"
)

// A browserDraft keeps its unfinished piece in memory, so a small object that
// arrives at once costs one piece and one row.
type browserDraft struct {
	store    *browser
	key      Key
	expected int64
	ended    bool
	hash     *webdb.Hash
	reader   *pieceReader

	// These change under the store's lock, since saveTails reads them.
	pieceRun
	note  string
	tail  []byte // the bytes after the last whole piece
	saved int64  // how many bytes have gone to the database
	epoch int    // the database's, when the first did
}

// restart makes the draft empty, with new content.
func (d *browserDraft) restart(note string) {
	if d.hash != nil {
		d.hash.Release()
	}
	d.pieceRun, d.note, d.tail, d.saved = pieceRun{id: webdb.NewID()}, note, d.tail[:0], 0
	d.hash, d.reader = webdb.NewHash(d.expected), &pieceReader{db: d.store.db}
}

// resume takes over claimed content, up to its first bad piece, and hashes it again.
func (d *browserDraft) resume(id webdb.ID) bool {
	db := d.store.db
	row := db.Get(webdb.Drafts, draftKey(d.key, id))
	if len(row) < 8 { // its tab finished it before letting go
		db.Unclaim(id)
		return false
	}
	d.id, d.note, d.epoch = id, row[8:], db.Epoch()
	stored := pieceRun{id, max(number(row, 0), 0)}
	err := stored.scan(db, func(piece []byte) {
		d.hash.Add(piece)
		d.size += int64(len(piece))
		if len(piece) < webdb.PieceSize {
			d.tail = slices.Clone(piece)
		}
	})
	d.saved = d.size
	if d.size == 0 {
		d.dropStored()
		d.restart("")
		return false
	}
	if err != nil {
		db.Set(webdb.Drafts, draftKey(d.key, id), numbers(d.size)+d.note)
	}
	return true
}

// save gives the database the tail, and the row that names it.
func (d *browserDraft) save() {
	if d.saved == d.size {
		return
	}
	db := d.store.db
	if d.saved == 0 {
		db.ClaimNew(d.id)
		d.epoch = db.Epoch()
	}
	db.Set(webdb.Drafts, draftKey(d.key, d.id), numbers(d.size)+d.note)
	d.putTail()
}

func (d *browserDraft) putTail() {
	if d.saved < d.size {
		d.store.db.Put(d.id, (d.size-1)/webdb.PieceSize, d.tail)
		d.saved = d.size
	}
}

func (d *browserDraft) dropStored() {
	d.store.db.Set(webdb.Drafts, draftKey(d.key, d.id), "")
	d.store.db.Drop(d.id)
	d.store.db.Unclaim(d.id)
}

func (d *browserDraft) discard() error {
	if d.saved > 0 {
		d.dropStored()
	}
	return nil
}

func (d *browserDraft) usable() error {
	if d.ended {
		return ErrClosed
	}
	return d.store.usable()
}

func (d *browserDraft) Size() int64  { return d.size }
func (d *browserDraft) Note() string { return d.note }

func (d *browserDraft) Write(p []byte) (n int, err error) {
	s := d.store
	for err = d.usable(); err == nil && n < len(p); {
		if err = s.room(); err != nil {
			break
		}
		part := p[n:][:min(len(p)-n, webdb.PieceSize-len(d.tail))]
		d.hash.Add(part)
		err = s.locked(func() error {
			if cap(d.tail) == 0 && d.expected > 0 {
				d.tail = make([]byte, 0, min(d.expected, webdb.PieceSize))
			}
			d.tail, d.size, n = append(d.tail, part...), d.size+int64(len(part)), n+len(part)
			if len(d.tail) == webdb.PieceSize {
				d.save()
				d.tail = d.tail[:0]
			} else if s.tailTimer == nil {
				s.tailTimer = time.AfterFunc(tailDelay, s.saveTails)
			}
			return nil
		})
	}
	return n, err
}

func (d *browserDraft) ReadAt(p []byte, off int64) (int, error) {
	if err := d.usable(); err != nil {
		return 0, err
	}
	whole := pieceRun{d.id, d.size - int64(len(d.tail))}
	n, err := d.reader.readAt(whole, p, off)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	more, err := readBytesAt(d.tail, p[n:], off+int64(n)-whole.size)
	return n + more, err
}

func (d *browserDraft) Reset(note string) error {
	if d.ended {
		return ErrClosed
	}
	return d.store.locked(func() error {
		defer d.restart(note)
		return d.discard()
	})
}

func (d *browserDraft) Commit(want Digest) (Digest, error) {
	if err := d.usable(); err != nil {
		return Digest{}, errors.Join(err, d.Close())
	}
	sum, err := d.hash.Sum()
	if err == nil {
		err = d.store.room()
	}
	if err != nil {
		return Digest{}, errors.Join(err, d.Close())
	}
	if err := d.end(func() error { return d.promote(sum, want) }); err != nil {
		return Digest{}, err
	}
	return sum, nil
}

// promote makes the draft's content an object.
func (d *browserDraft) promote(got, want Digest) error {
	s, db, key := d.store, d.store.db, string(got[:])
	err := checkDigest(got, want)
	if err == nil && d.saved > 0 && d.epoch != db.Epoch() {
		err = fmt.Errorf("%w: the browser closed its storage during the download", ErrCorrupt)
	}
	if err != nil {
		return errors.Join(err, d.discard())
	}
	if db.Get(webdb.Objects, key) != "" { // another tab may be reading that copy
		db.Set(webdb.Uses, key, numbers(s.use()))
		return d.discard()
	}
	db.Set(webdb.Objects, key, numbers(int64(d.id), d.size, s.use()))
	if d.saved > 0 {
		db.Set(webdb.Drafts, draftKey(d.key, d.id), "")
		db.Unclaim(d.id)
	}
	d.putTail()
	if d.size < webdb.PieceSize {
		s.holdFresh(d.id, d.tail)
	}
	return nil
}

func (d *browserDraft) Discard() error { return d.end(d.discard) }

func (d *browserDraft) Close() error {
	return d.end(func() error {
		d.save()
		d.store.db.Unclaim(d.id)
		return nil
	})
}

// end frees the key, and runs last under the store's lock.
func (d *browserDraft) end(last func() error) error {
	if d.ended {
		return nil
	}
	d.ended = true
	d.hash.Release()
	return d.store.locked(func() error {
		delete(d.store.writing, d.key)
		return last()
	})
}
