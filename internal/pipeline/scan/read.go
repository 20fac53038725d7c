package scan

import (
	"bytes"
	"encoding/json"
	"os"
	"path"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/imaging"
	"github.com/satchel/satchel/internal/pipeline/references"
	"github.com/satchel/satchel/internal/pipeline/statcache"
)

const (
	// maxInspected bounds an image or a map that is read into memory to be checked.
	maxInspected = 256 << 20

	// maxStubSize is above the size of a signing key, and of a Git LFS pointer.
	maxStubSize = 1024
)

// findings is what reading a file showed, besides its digest.
type findings struct {
	Fault      string           `json:",omitempty"`
	Refs       []references.Ref `json:",omitempty"`
	Pointer    bool             `json:",omitempty"` // the Fault is that Git LFS has not fetched the file
	PrivateKey bool             `json:",omitempty"`
}

// A reference is a path that a map names.
type reference struct {
	references.Ref
	target string // its name in the tree
}

// read fills in a file's content, from the stat cache if it can.
func (p *Planner) read(f *file) {
	if f.read || f.broken || p.options.NamesOnly {
		return
	}
	f.read = true
	location := p.absolute(f.rel)
	entry, err := p.lookUp(f.rel, location)
	var found findings
	if err == nil && entry.Note != "" {
		found, err = decodeFindings(entry.Note)
	}
	if err != nil {
		f.fail(0, "%s", unreadable(err))
		return
	}
	f.content = content{location, entry.Size, entry.Digest}
	switch {
	case found.PrivateKey:
		f.outputs = nil
		f.problems.Warn(f.name, 0, "this is a private key, so it is left out: keep it outside the source folder")
	case found.Pointer, found.Fault != "" && p.configured && !f.excluded:
		f.fail(0, "%s", found.Fault)
	case found.Fault != "":
		f.problems.Warn(f.name, 0, "%s", found.Fault) // with no manifest, any bytes will do
	}
	for _, ref := range found.Refs {
		target := ref.Path
		if !references.IsAbs(target) {
			target = path.Join(path.Dir(f.name), target)
		}
		f.refs = append(f.refs, reference{ref, norm.NFC.String(target)})
	}
}

func decodeFindings(note string) (found findings, err error) {
	err = json.Unmarshal([]byte(note), &found)
	return found, err
}

// lookUp returns the entry of the file at location, which the cache knows as key.
func (p *Planner) lookUp(key, location string) (statcache.Entry, error) {
	stamp, err := statcache.Stat(location)
	if err != nil {
		return statcache.Entry{}, err
	}
	if entry, ok := p.digests.Get(key, stamp); ok {
		return entry, nil
	}
	entry, readAt := statcache.Entry{Stamp: stamp}, time.Now()
	if stamp.Size <= maxStubSize || stamp.Size <= maxInspected && (imaging.IsImage(key) || references.MayRefer(key)) {
		var data []byte
		data, err = os.ReadFile(location)
		entry.Digest, entry.Size, entry.Note = release.Sum(data), int64(len(data)), examine(key, data)
	} else {
		entry.Digest, entry.Size, err = statcache.HashFile(location)
	}
	if err == nil {
		p.digests.Put(key, entry, readAt)
	}
	return entry, err
}

// examine returns a file's findings as a note for the stat cache.
func examine(name string, data []byte) string {
	var found findings
	var err error
	switch {
	case len(data) <= maxStubSize && isPrivateKey(data):
		found.PrivateKey = true
	case len(data) <= maxStubSize && bytes.HasPrefix(data, []byte("version https://git-lfs.github.com/spec/")):
		found.Pointer, found.Fault = true, "this is a Git LFS pointer, not the file itself: run git lfs pull"
	case imaging.IsImage(name):
		if err = imaging.Check(data); err != nil {
			found.Fault = err.Error()
		}
	case references.MayRefer(name):
		if found.Refs, err = references.Find(name, data); err != nil {
			found.Fault = "the map is broken (" + err.Error() + "): save it again, or exclude it"
		}
	}
	if found.Fault == "" && found.Refs == nil && !found.PrivateKey {
		return ""
	}
	note, _ := json.Marshal(found) // strings and numbers always encode
	return string(note)
}

func isPrivateKey(data []byte) bool {
	_, signs := destination.ParseKey(data)
	// A key is secret even in an encoding that Satchel cannot read.
	return signs || bytes.HasPrefix(bytes.ReplaceAll(data, []byte{0}, nil), []byte("-----BEGIN PRIVATE KEY-----"))
}
