//go:build !js

package catalog

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

// A Table is a set of keys.
type Table int

// The tables. Each is a bucket, and two more buckets serve them.
const (
	Objects Table = iota
	Records
	bodies // data too long for its row, under a number that only grows
	states // one row: the [state]

	tableCount  = 2
	bucketCount = 4
)

var (
	bucketNames = [bucketCount]string{"objects", "records", "bodies", "state"}
	stateKey    = []byte("state")
	le          = binary.LittleEndian
)

// An Item is what a key stands for.
type Item struct {
	Used int64 // Unix nanoseconds, distinct for every write and use
	Size int64 // for the caller; not necessarily the length of Data
	Data []byte
}

const (
	rowSize = 40

	// maxShort is the most data that stays in its row. Keys are random, so a
	// commit rewrites pages all over a table, and these must hold many rows.
	maxShort = 160
)

// A row is the stored form of an item. Its checksum covers the key and the
// data's checksum, and so ties the data to the key.
type row struct {
	used, size int64
	body       uint64 // key in the bodies bucket; 0 if the data follows the row
	dataSum    uint64
}

func rowSum(t Table, key, fields []byte) uint64 {
	return xxhash.Sum64(key)*(2*uint64(t)+3) ^ xxhash.Sum64(fields)
}

func (r row) encode(t Table, key, short []byte) []byte {
	b := make([]byte, 0, rowSize+len(short))
	for _, field := range [...]uint64{uint64(r.used), uint64(r.size), r.body, r.dataSum} {
		b = le.AppendUint64(b, field)
	}
	return append(le.AppendUint64(b, rowSum(t, key, b)), short...)
}

func decodeRow(t Table, key, value []byte) (r row, ok bool) {
	if len(value) < rowSize {
		return r, false
	}
	b := [rowSize]byte(value) // a copy, which cannot change between check and use
	r = row{int64(le.Uint64(b[0:])), int64(le.Uint64(b[8:])), le.Uint64(b[16:]), le.Uint64(b[24:])}
	return r, le.Uint64(b[32:]) == rowSum(t, key, b[:32])
}

func bodyKey(body uint64) []byte { return binary.BigEndian.AppendUint64(make([]byte, 0, 8), body) }

// A state is what a catalogue knows about itself.
type state struct {
	lastBody uint64
	lastUse  int64
	rows     [tableCount]int64 // so that rows cannot vanish unnoticed
}

// encode lays a state out as a row, whose four fields it borrows.
func (s state) encode() []byte {
	return row{s.lastUse, s.rows[Objects], s.lastBody, uint64(s.rows[Records])}.encode(states, stateKey, nil)
}

func decodeState(value []byte) (state, bool) {
	r, ok := decodeRow(states, stateKey, value)
	return state{r.body, r.used, [tableCount]int64{r.size, int64(r.dataSum)}}, ok
}
