package download

import (
	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
)

// An Object is something to download. Its URLs are absolute.
type Object struct {
	ID   retention.ID
	Name string // for people: the first concept that asked for it
	Size int64  // or -1

	URL        string
	Spellings  []string // to try in turn if the host has nothing at URL
	Stored     int64    // the size of the file at URL, or -1
	Compressed bool

	Pack                 string // or ""
	PackSize, PackOffset int64

	Patch  *Patch  // or nil
	Chunks *Chunks // or nil

	// OpenLocal opens what a patch starts from, what holds a chunk, or a chunk table. It may be a baked file.
	OpenLocal func(cache.Digest) (cache.Object, error)

	// For a hashless object.
	When    map[string]string // the variables in its URL
	NoHTML  bool
	Mutable bool
	Known   retention.Alias // the copy to revalidate, if it is mutable and there is one

	Optional   bool // there is a stand-in, so one attempt will do
	AboveQuota bool // such as an index, without which no asset could be found
}

// A Patch leads to an object from one that is local.
type Patch struct {
	URL     string
	Size    int64
	From    cache.Digest
	IsDelta bool // it is in the format of package chunks, and not one zstd frame
}

// Chunks says how an object is downloaded in pieces. [Queue.ChooseWay] completes it.
type Chunks struct {
	retention.Version                     // the object and its table
	Earlier           []retention.Version // of the same concept, and at least partly local
	Baked             cache.Digest        // the one among them that the binary holds, or zero
	Base              string              // the URL of the release's folder, which holds the tables

	// These describe the file that holds the chunks.
	URL        string
	Stored     int64
	Compressed bool

	// WantsTables reports that [Queue.FetchTables] may show the download to be smaller.
	WantsTables bool

	reuses      bool  // only the missing chunks are to be downloaded
	missing     int64 // their size on the host
	tableToKeep int64 // the table's size, if it is to be downloaded beside the object
}

// ReusesChunks reports whether the download is expected to bring only the missing chunks.
func (o *Object) ReusesChunks() bool { return o.Chunks != nil && o.Chunks.reuses }

// IsLocalInPieces reports whether the object can be put together with no network.
func (o *Object) IsLocalInPieces() bool { return o.ReusesChunks() && o.Chunks.missing == 0 }

func (o *Object) tableToKeep() int64 {
	if o.Chunks == nil {
		return 0
	}
	return o.Chunks.tableToKeep
}

// WireSize returns how many bytes the download is expected to move, or -1.
func (o *Object) WireSize() int64 {
	switch {
	case o.ReusesChunks():
		return o.Chunks.missing
	case o.Patch != nil:
		return o.Patch.Size + o.tableToKeep()
	}
	return o.Stored + o.tableToKeep()
}

// Form returns the form in which the object is expected to travel.
func (o *Object) Form() retention.Form {
	switch {
	case o.Patch != nil:
		return retention.Patched
	case o.Compressed:
		return retention.Compressed
	}
	return retention.Whole
}

// A Result is the outcome of a download.
type Result struct {
	Digest cache.Digest
	Err    error
}
