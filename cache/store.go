// Package cache is verified storage for immutable objects.
//
// A [Store] holds three things: finished objects, named by their SHA-256;
// drafts, which are objects still being written and which outlive the process;
// and small records, in which a loader keeps its own state. A store has no
// expiry and no policy: it deletes only what it is told to, and what it finds
// damaged.
//
// A store never hands out a byte that it has not checked. Damage is a miss.
package cache

import (
	"context"
	"encoding/hex"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// A Digest is the SHA-256 of an object's content, and so its identity.
type Digest [32]byte

// String returns the digest in lower-case hexadecimal.
func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// plainDigests copies digests for the packages below this one.
func plainDigests(digests []Digest) [][32]byte {
	plain := make([][32]byte, len(digests))
	for i, d := range digests {
		plain[i] = d
	}
	return plain
}

// A Key names a draft. It stands for a request, such as "this URL", whose
// content is not known until the last byte has arrived.
type Key [32]byte

// A Store is a cache as a loader uses it. It is safe for concurrent use. Every method may
// block on storage, so none belongs in a game loop.
//
// [Open], [NewMemory] and [NewStore] make one. To change some of its methods, embed it in a
// type of your own: the others, and the protection from other processes, stay as they are.
// Package cachetest checks the result.
type Store interface {
	Storage
	sharing
	runNotes
	upkeep

	// ReadAll is Open, Bytes and Close, and may save a copy.
	ReadAll(Digest) ([]byte, error)

	// UpdateRecord replaces a record with a function of its value, without losing what anyone
	// else writes meanwhile. An empty value stands for no record. The function may be called
	// later, and several times, also on its own result. It must not change its argument or
	// call the store.
	UpdateRecord(name string, update func(old []byte) []byte) error

	// DeleteUnusedRecord deletes a record that is about some objects. Like them, it stays if another
	// process is using one of them.
	DeleteUnusedRecord(name string, about ...Digest) error
}

// Storage is the part of a [Store] that keeps objects, drafts and records. It is all that
// a store of your own needs: see [NewStore].
//
// A write is visible as soon as its call returns. It becomes durable shortly
// afterwards by itself, in the order of the calls, and at the latest when Sync
// or Close returns.
type Storage interface {
	Objects
	Drafts
	Records

	// Sync makes every earlier write durable. It fails if one of them was lost,
	// with [ErrDiskFull] if that was for lack of room.
	Sync() error

	// Close syncs and releases the store. Later calls fail with [ErrClosed].
	Close() error
}

// Objects is the part of a [Store] that holds finished objects.
type Objects interface {
	// Open returns the object for reading and counts as a use of it. The error
	// matches [ErrMissing] if the object is absent or damaged.
	Open(Digest) (Object, error)

	// Stat describes an object without checking its bytes or counting as a use.
	// The error matches [ErrMissing] if the object is absent.
	Stat(Digest) (Entry, error)

	// List describes every object, in no particular order.
	List() ([]Entry, error)

	// Delete removes objects. One that is absent is not an error, and one that is
	// open stays readable until it is closed. One that another process has marked as in use stays.
	Delete(...Digest) error
}

// An Entry describes a stored object.
type Entry struct {
	Digest Digest
	Size   int64
	Used   time.Time // when it was last written or opened
}

// An Object is an open, stored object. It is safe for concurrent use.
//
// A read that meets damage fails with an error that matches both [ErrCorrupt]
// and [ErrMissing], and the store forgets the object.
type Object interface {
	io.ReaderAt
	io.Closer

	// Size returns the object's length in bytes.
	Size() int64

	// Bytes returns the whole content in a slice that the caller owns.
	Bytes() ([]byte, error)

	// Path checks the whole content and returns a location that holds it until
	// Close: a file name, or in a browser a blob URL.
	Path() (string, error)
}

// Drafts is the part of a [Store] that holds unfinished objects.
type Drafts interface {
	// Draft opens the draft of that key, with whatever intact bytes an earlier
	// writer left in it, or else an empty one. size is the expected final size,
	// or -1. A key has one writer at a time; a second gets [ErrInUse].
	Draft(key Key, size int64) (Draft, error)

	// ListDrafts describes every draft that holds bytes in storage.
	ListDrafts() ([]DraftEntry, error)

	// DeleteDrafts removes drafts, except those that are open.
	DeleteDrafts(...Key) error
}

// A DraftEntry describes a stored draft.
type DraftEntry struct {
	Key  Key
	Size int64
}

// A Draft is an object being written. One goroutine uses it at a time, and ends
// with Commit, Discard or Close; after that, Discard and Close do nothing.
type Draft interface {
	// Write appends. It fails with [ErrDiskFull] when there is no room.
	io.Writer

	// ReadAt reads back what has been written.
	io.ReaderAt

	// Size returns the number of bytes written, by earlier writers too.
	Size() int64

	// Note returns the text given to the last Reset, which is kept with the bytes.
	Note() string

	// Reset empties the draft and sets its note. A download notes the validator
	// that it needs in order to resume.
	Reset(note string) error

	// Commit turns the draft into an object and returns its digest. If want is not
	// zero and the content has another digest, Commit discards the draft and fails
	// with [ErrCorrupt].
	Commit(want Digest) (Digest, error)

	// Discard deletes the draft.
	Discard() error

	// Close keeps the draft for a later writer. An empty draft is not kept.
	Close() error
}

// Records is the part of a [Store] that holds small named values.
type Records interface {
	// Record returns a value in a slice that the caller owns. The error matches
	// [ErrMissing] if the record is absent or damaged.
	Record(name string) ([]byte, error)

	// SetRecord replaces a value atomically. An empty value deletes the record.
	// A name may be any text of up to 1,024 bytes.
	SetRecord(name string, value []byte) error

	// ListRecords returns the names that start with prefix, sorted.
	ListRecords(prefix string) ([]string, error)
}

// sharing is the part of a [Store] through which its users get along: the loaders of this
// process, and other processes or browser tabs.
type sharing interface {
	// Identity is the same for a store and every wrapper of it, and for no other store.
	Identity() uint64

	// MarkInUse keeps other processes from deleting these objects until release is called,
	// once. Release does not block.
	MarkInUse([]Digest) (release func())

	// UsedByOthers reads which objects other processes have marked as in use.
	UsedByOthers() (isUsed func(Digest) bool)

	// Reserve tells other processes that this one is about to add that many bytes, until release
	// is called, once. Release does not block, and takes effect when they can see the earlier writes.
	Reserve(bytes int64) (release func())

	// ReservedByOthers returns the bytes that other processes have reserved.
	ReservedByOthers() int64

	// OutsideChanges returns a number that changes when another process writes to the store.
	OutsideChanges() int64

	// Lease waits while another process is downloading under the same key, or until arrived, which it
	// calls again and again, returns true. small says that the download is not worth a lock unless
	// another process is there. The caller then downloads what is still missing, calls progress for
	// each read, and at last release. Both are nil if no lease is needed or to be had. Only ctx can
	// make the call fail.
	Lease(ctx context.Context, key Key, small bool, arrived func() bool) (progress, release func(), _ error)
}

var lastIdentity atomic.Uint64

func newIdentity() uint64 { return lastIdentity.Add(1) }

// runNotes is the part of a [Store] that tells whether earlier work was cut short. A run's name
// is short, and made of a to z, 0 to 9 and "-". Both methods are quick.
type runNotes interface {
	// BeginRun notes that a run of that name is under way. end(true) removes the note.
	// end(false), the store's Close or the death of the process leaves it behind, as a dead
	// run. The note outlasts a crash, but perhaps not a power cut. Only the first call of end
	// counts. A store that cannot write does nothing.
	BeginRun(name string) (end func(clean bool))

	// TakeDeadRuns counts the dead runs of that name and forgets them. Runs that are alive,
	// in this process or any other, are neither counted nor touched.
	TakeDeadRuns(name string) int
}

// upkeep is the part of a [Store] that concerns the state of its medium.
type upkeep interface {
	// Compact gives the room of deleted objects back, where deleting alone does not.
	Compact() error

	// Losses returns a number that changes when the store finds that it has lost something,
	// as to damage or to a cleaner that deletes its folder.
	Losses() int64

	// ReadOnly returns why the store's folder cannot be written, the part of the store that
	// is in memory instead, and the size of that part at which writes fail. If cause is nil,
	// the others mean nothing.
	ReadOnly() (inMemory Objects, limit int64, cause error)

	// listRecorded is List for [Verify]: it includes objects whose content has vanished.
	listRecorded() ([]Entry, error)

	// audit checks and mends the store's own structures, and returns the repairs not yet reported.
	audit(context.Context) ([]string, error)
}

// readAll is ReadAll without a shortcut.
func readAll(s Objects, d Digest) ([]byte, error) {
	o, err := s.Open(d)
	if err != nil {
		return nil, err
	}
	defer o.Close()
	return o.Bytes()
}

// closeShared ends one of the Opens that refs counts, which mu guards. The last runs
// shutDown under mu, so that a new Open waits until the storage is free. The others
// only flush.
func closeShared(mu sync.Locker, refs *int, flush, shutDown func() error) error {
	mu.Lock()
	last := *refs == 1
	*refs = max(*refs-1, 0)
	if !last {
		mu.Unlock()
		return flush()
	}
	defer mu.Unlock()
	return shutDown()
}
