package scan

import (
	"bytes"
	"encoding/json"
	"errors"
	"image"
	"io"
	"os"
	"path"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/satchel/satchel/internal/base/textfile"
	"github.com/satchel/satchel/internal/format/media"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/imaging"
	"github.com/satchel/satchel/internal/pipeline/references"
	"github.com/satchel/satchel/internal/pipeline/secret"
	"github.com/satchel/satchel/internal/pipeline/statcache"
)

const (
	// maxInspected bounds a file that is read into memory to be checked.
	maxInspected = 256 << 20

	// Any file up to smallFile is read into memory, which takes the fewest system calls.
	smallFile = 64 << 10

	// maxPointerSize is above the size of a Git LFS pointer.
	maxPointerSize = 1024
)

// findings is what reading a file showed, besides its digest.
type findings struct {
	references.Found
	Fault       string      `json:",omitempty"`
	Foreign     bool        `json:",omitempty"` // the Fault is that the file is in another format altogether
	Pointer     bool        `json:",omitempty"` // the Fault is that Git LFS has not fetched the file
	Secret      string      `json:",omitempty"`
	Undecodable string      `json:",omitempty"`
	Pixels      image.Point `json:",omitzero"`
}

func (f findings) traits() traits { return traits{f.Undecodable, f.Secret, f.Pixels} }

// A reference is a path that a file names.
type reference struct {
	references.Ref
	target string // its name in the tree
}

// seenFrom returns the name that a reference comes to in a file, or a concept, of the given name.
func seenFrom(name string, ref references.Ref) string {
	if references.IsAbs(ref.Path) {
		return norm.NFC.String(ref.Path)
	}
	return norm.NFC.String(path.Join(path.Dir(name), ref.Path))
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
	f.content = content{location, entry.Size, entry.Digest, found.traits()}
	f.level, f.model, f.foreign = found.Level, found.Model, found.Foreign
	switch {
	case found.Fault == "", f.foreign && p.gameReads(f):
	case !found.Pointer && (f.excluded || f.foreign && !p.configured):
		f.problems.Warn(f.name, 0, "%s", found.Fault) // with no manifest, an extension may mean anything
	default:
		f.fail(0, "%s", found.Fault)
	}
	for _, ref := range found.Refs {
		f.refs = append(f.refs, reference{ref, seenFrom(f.name, ref)})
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
	var found findings
	if stamp.Size <= smallFile || stamp.Size <= maxInspected && (imaging.IsImage(key) || references.MayRefer(key)) {
		defer reserveMemory(3 * stamp.Size)() // a text is decoded, and then parsed
		var data []byte
		data, err = os.ReadFile(location)
		entry.Digest, entry.Size, found = release.Sum(data), int64(len(data)), findFaults(key, data)
		err = errors.Join(err, found.addTraits(key, bytes.NewReader(data), entry.Size))
	} else if entry.Digest, entry.Size, err = statcache.HashFile(location); err == nil {
		var f *os.File
		if f, err = os.Open(location); err == nil {
			defer f.Close()
			err = found.addTraits(key, f, entry.Size)
		}
	}
	if err == nil {
		entry.Note = found.note()
		p.digests.Put(key, entry, readAt)
	}
	return entry, err
}

func (f *findings) addTraits(name string, file io.ReaderAt, size int64) (err error) {
	if err := media.CheckHeader(name, file, size); err != nil && f.Fault == "" {
		f.Undecodable = err.Error()
	}
	f.Pixels = imaging.SizeOf(name, io.NewSectionReader(file, 0, size))
	f.Secret, err = secret.Find(name, file, size)
	return err
}

// findFaults looks at a file that is in memory.
func findFaults(name string, data []byte) (found findings) {
	var err error
	switch {
	case len(data) <= maxPointerSize && isLFSPointer(data):
		found.Pointer, found.Fault = true, "this is a Git LFS pointer, not the file itself: run git lfs pull"
	case imaging.IsImage(name):
		if err = imaging.Check(data); err != nil {
			found.Fault, found.Foreign = err.Error(), errors.Is(err, imaging.ErrNotImage)
		}
	case references.MayRefer(name):
		if found.Found, err = references.Find(name, data); err != nil {
			found.Fault = "the map is broken (" + err.Error() + "): save it again, or exclude it"
			found.Foreign = !bytes.ContainsAny(data[:min(len(data), 16)], "<{")
		}
	}
	return found
}

// note returns the findings for the stat cache. Most files have none, and get "".
func (f findings) note() string {
	if f.Refs == nil && !f.Level && f.Fault == "" && f.traits() == (traits{}) {
		return ""
	}
	note, _ := json.Marshal(f) // strings and numbers always encode
	return string(note)
}

func isLFSPointer(data []byte) bool {
	text, _ := textfile.Decode(data) // what is not text is no pointer
	return bytes.HasPrefix(text, []byte("version https://git-lfs.github.com/spec/"))
}
