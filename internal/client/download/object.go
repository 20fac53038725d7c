package download

import (
	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/format/seal"
)

// An Object is something to download.
type Object struct {
	ID   retention.ID
	Name string // for people: the first concept that asked for it
	Size int64  // or -1

	File       File     // its own
	Spellings  []string // URLs to try in turn if the host has nothing at that of File
	Compressed bool

	Pack    Place // where else the bytes of File lie, or zero
	Patches []Patch
	Chunks  *Chunks // or nil
	Local   Local   // needed if there are patches or chunks

	// For a hashless object.
	When    map[string]string // the variables in its URL
	NoHTML  bool
	Mutable bool
	Known   retention.Alias // the copy to revalidate, if it is mutable and there is one

	Optional   bool // there is a stand-in, so one attempt will do
	AboveQuota bool // such as an index, without which no asset could be found

	// Borrow, if not nil, lends room that has been set aside for the object already, or returns nil if that is gone.
	Borrow func() (giveBack func())
}

func (o *Object) digest() cache.Digest { return cache.Digest(o.ID.Key) }

// A File is a file on the host.
type File struct {
	URL    string      // absolute
	Size   int64       // or -1
	Cipher seal.Cipher // zero unless it is a locked bundle's
}

// A Place is an offset in a pack.
type Place struct {
	File
	Offset int64
}

// A Patch leads to an object from another.
type Patch struct {
	File
	Pack    Place // or zero
	From    cache.Digest
	IsDelta bool // it is in the format of package chunks, and not one zstd frame
}

// Chunks says how an object is downloaded in pieces.
type Chunks struct {
	retention.Version                     // the object and its table
	Earlier           []retention.Version // of the same concept, and at least partly local
	Baked             cache.Digest        // the one among them that the binary holds, or zero
	TableFile         func(retention.Version) File

	File       File // which holds the chunks
	Compressed bool
}

// Local is the cache and the baked files together.
type Local interface {
	Size(cache.Digest) (size int64, found bool)
	Open(cache.Digest) (cache.Object, error)
}

// A Result is the outcome of a download.
type Result struct {
	Digest cache.Digest
	Err    error
}
