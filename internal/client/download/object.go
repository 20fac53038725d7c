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

	Patch *Patch // or nil

	// For a hashless object.
	When    map[string]string // the variables in its URL
	NoHTML  bool
	Mutable bool
	Known   retention.Alias // the copy to revalidate, if it is mutable and there is one

	Optional   bool // there is a stand-in, so one attempt will do
	AboveQuota bool // an index: without it no asset could be found
}

// A Patch leads to an object from one that is local.
type Patch struct {
	URL  string
	Size int64
	From func() ([]byte, error)
}

// WireSize returns how many bytes the download is expected to move, or -1.
func (o *Object) WireSize() int64 {
	if o.Patch != nil {
		return o.Patch.Size
	}
	return o.Stored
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
