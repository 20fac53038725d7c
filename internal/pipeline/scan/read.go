package scan

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path"
	"slices"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/satchel/satchel/internal/base/textfile"
	"github.com/satchel/satchel/internal/format/media"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/imaging"
	"github.com/satchel/satchel/internal/pipeline/problem"
	"github.com/satchel/satchel/internal/pipeline/references"
	"github.com/satchel/satchel/internal/pipeline/statcache"
)

const (
	// maxInspected bounds a file that is read into memory to be checked.
	maxInspected = 256 << 20

	// maxStubSize is above the size of a signing key, and of a Git LFS pointer.
	maxStubSize = 1024
)

// findings is what reading a file showed, besides its digest.
type findings struct {
	references.Found
	Fault       string `json:",omitempty"`
	Pointer     bool   `json:",omitempty"` // the Fault is that Git LFS has not fetched the file
	PrivateKey  bool   `json:",omitempty"`
	Undecodable string `json:",omitempty"` // why ebitenasset would refuse the file
}

// A reference is a path that a file names.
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
	f.content, f.level = content{location, entry.Size, entry.Digest, found.Undecodable}, found.Level
	switch {
	case found.PrivateKey:
		f.outputs = nil
		f.problems.Warn(f.name, 0, "this is a private key, so it is left out: keep it outside the source folder")
	case found.Pointer, found.Fault != "" && p.configured && !f.excluded:
		f.fail(0, "%s", found.Fault)
	case found.Fault != "":
		f.problems.Warn(f.name, 0, "%s", found.Fault) // with no manifest, any bytes will do
	}
	if i := slices.IndexFunc(f.outputs, func(o *output) bool { return o.job == nil }); i >= 0 {
		p.warnIfUndecodable(&f.problems, f.outputs[i], f.content)
	}
	for _, ref := range found.Refs {
		target := ref.Path
		if !references.IsAbs(target) {
			target = path.Join(path.Dir(f.name), target)
		}
		f.refs = append(f.refs, reference{ref, norm.NFC.String(target)})
	}
}

// warnIfUndecodable warns of published content that a player's game could not load.
func (p *Planner) warnIfUndecodable(problems *problem.List, o *output, c content) {
	own := func(pattern *config.Pattern) bool { return pattern.Matches(o.file.name) || pattern.Matches(o.concept) }
	if c.undecodable == "" || slices.ContainsFunc(p.manifest.OwnDecoder, own) {
		return
	}
	where := ""
	if o.job != nil {
		where = "in what [[generate]] makes of it, "
	}
	problems.Warn(o.file.name, 0, "%s%s (if the game has its own decoder for it, list it under own-decoder in %s)", where, c.undecodable, config.FileName)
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
	if stamp.Size <= maxStubSize || stamp.Size <= maxInspected && (imaging.IsImage(key) || references.MayRefer(key)) {
		var data []byte
		data, err = os.ReadFile(location)
		entry.Digest, entry.Size, found = release.Sum(data), int64(len(data)), examine(key, data)
	} else {
		entry.Digest, entry.Size, err = statcache.HashFile(location)
		found.Undecodable = whyUndecodable(key, fileAt(location), entry.Size)
	}
	if err == nil {
		entry.Note = found.note()
		p.digests.Put(key, entry, readAt)
	}
	return entry, err
}

// A fileAt reads the file at a path. It opens the file for each read, so one that is
// never read costs nothing.
type fileAt string

func (path fileAt) ReadAt(p []byte, offset int64) (int, error) {
	f, err := os.Open(string(path))
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.ReadAt(p, offset)
}

func whyUndecodable(name string, file io.ReaderAt, size int64) string {
	if err := media.Check(name, file, size); err != nil {
		return err.Error()
	}
	return ""
}

// examine looks at a file that is in memory.
func examine(name string, data []byte) (found findings) {
	var err error
	switch {
	case len(data) <= maxStubSize && isPrivateKey(data):
		found.PrivateKey = true
	case len(data) <= maxStubSize && isLFSPointer(data):
		found.Pointer, found.Fault = true, "this is a Git LFS pointer, not the file itself: run git lfs pull"
	case imaging.IsImage(name):
		if err = imaging.Check(data); err != nil {
			found.Fault = err.Error()
		}
	case references.MayRefer(name):
		if found.Found, err = references.Find(name, data); err != nil {
			found.Fault = "the map is broken (" + err.Error() + "): save it again, or exclude it"
		}
	}
	if found.Fault == "" {
		found.Undecodable = whyUndecodable(name, bytes.NewReader(data), int64(len(data)))
	}
	return found
}

// note returns the findings for the stat cache. Most files have none, and get "".
func (f findings) note() string {
	if f.Refs == nil && !f.Level && f.Fault == "" && !f.PrivateKey && f.Undecodable == "" {
		return ""
	}
	note, _ := json.Marshal(f) // strings and numbers always encode
	return string(note)
}

func isLFSPointer(data []byte) bool {
	text, _ := textfile.Decode(data) // what is not text is no pointer
	return bytes.HasPrefix(text, []byte("version https://git-lfs.github.com/spec/"))
}

func isPrivateKey(data []byte) bool {
	_, signs := destination.ParseKey(data)
	// A key is secret even in an encoding that Satchel cannot read.
	return signs || bytes.HasPrefix(bytes.ReplaceAll(data, []byte{0}, nil), []byte("-----BEGIN PRIVATE KEY-----"))
}
