package webdb

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"syscall/js"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/internal/base/jsbridge"
	"github.com/satchel/satchel/internal/base/pace"
)

// PieceSize is the length of every piece of some content but the last. A read
// costs a round trip to the browser's process, which smaller pieces would multiply.
const PieceSize = 256 << 10

// An ID names content: a run of pieces, numbered from zero.
type ID uint64

// NewID returns an ID that no tab has used.
func NewID() ID { return ID(rand.Uint64()) }

func (id ID) String() string { return strconv.FormatUint(uint64(id), 16) }

// A piece is stored as its bytes and then their checksum.
type piece struct {
	id     ID
	number int64
	array  js.Value
}

func pieceKey(id ID, number int64) string { return id.String() + "/" + strconv.FormatInt(number, 10) }

// pieceSum ties bytes to their place.
func pieceSum(id ID, number int64, data []byte) uint64 {
	var sum xxhash.Digest
	sum.ResetWithSeed(uint64(id) + uint64(number))
	_, _ = sum.Write(data)
	return sum.Sum64()
}

// Put adds or replaces a piece. The caller also sets a row that names the content.
func (db *DB) Put(id ID, number int64, data []byte) {
	array := jsbridge.Uint8Array.New(len(data) + sumSize)
	js.CopyBytesToJS(array, data)
	js.CopyBytesToJS(array.Call("subarray", len(data)), le.AppendUint64(nil, pieceSum(id, number, data)))
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.pieces[id] == nil {
		db.pieces[id] = map[int64]*piece{}
	}
	db.pieces[id][number] = &piece{id, number, array}
	db.queue(1, len(data))
}

// Drop deletes all the pieces of some content.
func (db *DB) Drop(id ID) {
	db.mu.Lock()
	defer db.mu.Unlock()
	delete(db.pieces, id)
	db.drops = append(db.drops, id)
	db.commitIn(commitDelay)
}

func (db *DB) deletePieces(ids []ID) error {
	for some := range slices.Chunk(ids, maxPieces) {
		err := db.conn.erase(func(_, pieces js.Value) {
			for _, id := range some {
				pieces.Call("delete", keyRange("bound", id.String()+"/", id.String()+"/~"))
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// A Read is a piece on its way from storage.
type Read struct {
	db     *DB
	id     ID
	number int64
	wait   func() (js.Value, error)
}

// Read starts to read a piece. The result may be abandoned.
func (db *DB) Read(id ID, number int64) *Read {
	r := &Read{db: db, id: id, number: number}
	r.start()
	return r
}

func (r *Read) start() {
	r.db.mu.Lock()
	defer r.db.mu.Unlock()
	if p := r.db.pieces[r.id][r.number]; p != nil {
		array := p.array.Call("slice")
		r.wait = func() (js.Value, error) { return array, nil }
	} else {
		r.wait = r.db.conn.read(pieceStore, "get", pieceKey(r.id, r.number))
	}
}

// Into waits for the piece, which must be as long as p, and checks it. It leaves no
// unchecked byte in p. It may be called once.
func (r *Read) Into(p []byte) error {
	array, err := r.wait()
	if err != nil && r.db.Refresh() == nil { // a lost connection need not mean a lost piece
		r.start()
		array, err = r.wait()
	}
	if err == nil {
		err = r.check(array, p)
	}
	if err != nil {
		return fmt.Errorf("piece %d: %w", r.number, err)
	}
	return nil
}

func (r *Read) check(array js.Value, p []byte) error {
	if !array.InstanceOf(jsbridge.Uint8Array) {
		return errors.New("it is gone")
	}
	defer jsbridge.Free(array)
	if array.Length() != len(p)+sumSize {
		return errors.New("it has the wrong length")
	}
	var sum [sumSize]byte
	js.CopyBytesToGo(p, array)
	js.CopyBytesToGo(sum[:], array.Call("subarray", len(p)))
	if le.Uint64(sum[:]) != pieceSum(r.id, r.number, p) {
		clear(p)
		return errors.New("checksum mismatch")
	}
	return nil
}

// Stored returns the content that has pieces in storage. The rows are then at least
// as new as the list, so whatever none of them names is garbage.
func (db *DB) Stored() (map[ID]bool, error) {
	const keysPerRead = 1000
	db.mu.Lock()
	conn := db.conn
	db.mu.Unlock()
	ids := map[ID]bool{}
	for last := ""; ; pace.Yield() {
		keys, err := conn.read(pieceStore, "getAllKeys", keyRange("bound", last, "~", true), keysPerRead)()
		if err != nil {
			return nil, err
		}
		if keys.Length() == 0 {
			return ids, db.Refresh()
		}
		for key := range strings.SplitSeq(keys.Call("join", " ").String(), " ") {
			name, _, _ := strings.Cut(key, "/")
			if id, err := strconv.ParseUint(name, 16, 64); err == nil {
				ids[ID(id)] = true
			}
		}
		last = keys.Index(keys.Length() - 1).String()
	}
}
