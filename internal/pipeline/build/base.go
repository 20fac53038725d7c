package build

import (
	"context"
	"crypto/ed25519"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/scan"
)

// A packedSite reads a base's small files out of their packs, and downloads each pack once. A
// fresh checkout wants most of them, and a request for each would take longer than making them again.
type packedSite struct {
	destination.Reader
	temp string // a folder for the packs

	mu    sync.Mutex      // guards parts and packs
	parts map[string]part // by path
	packs map[release.File]func() (path string, err error)
}

// A part is a span of a file that is worth keeping: a pack, or an index.
type part struct {
	of           release.File
	offset, size int64
}

func allOf(f release.File) part { return part{f, 0, f.Size} }

// withPacks returns the options with a base that reads through packs, and what ends that.
func withPacks(o Options) (_ Options, done func(), err error) {
	if o.Base == nil || o.packed != nil {
		return o, func() {}, nil
	}
	o.packed = &packedSite{Reader: o.Base.Site, parts: map[string]part{}, packs: map[release.File]func() (string, error){}}
	for _, r := range o.Base.Head.Indexes {
		o.packed.parts[r.File().Path] = allOf(r.File())
	}
	o.packed.temp, err = os.MkdirTemp("", "satchel-base")
	return o, func() { _ = os.RemoveAll(o.packed.temp) }, err
}

// learn tells the site of the packs of one of its indexes.
func (s *packedSite) learn(x *release.Index) {
	places := x.Places()
	s.mu.Lock()
	defer s.mu.Unlock()
	for f, at := range places {
		pack := at.Pack()
		s.parts[f.Path], s.parts[pack.Path] = part{pack, at.Offset, f.Size}, allOf(pack)
	}
}

// Open implements [destination.Reader]. A pack that cannot be had is only a lost shortcut.
func (s *packedSite) Open(ctx context.Context, f release.File) (io.ReadCloser, error) {
	if body, err := s.openPart(ctx, f); err == nil {
		return body, nil
	}
	return s.Reader.Open(ctx, f)
}

func (s *packedSite) openPart(ctx context.Context, f release.File) (io.ReadCloser, error) {
	s.mu.Lock()
	p, packed := s.parts[f.Path]
	if packed && s.packs[p.of] == nil {
		s.packs[p.of] = sync.OnceValues(func() (string, error) { return s.download(ctx, p.of) })
	}
	download := s.packs[p.of]
	s.mu.Unlock()
	if !packed {
		return nil, fs.ErrNotExist
	}
	path, err := download()
	if err != nil {
		return nil, err
	}
	pack, err := os.Open(path)
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(pack, p.offset, p.size), pack}, err
}

func (s *packedSite) download(ctx context.Context, pack release.File) (string, error) {
	f, err := os.Create(filepath.Join(s.temp, filepath.Base(pack.Path)))
	if err != nil {
		return "", err
	}
	defer f.Close()
	return f.Name(), destination.CopyFile(ctx, f, s.Reader, pack)
}

// trustsBase reports whether the base's files may stand for work that the build could do itself.
// A signed build must not put its signature under what only a host has vouched for.
func (o Options) trustsBase() bool {
	if o.Base == nil || o.Rehash {
		return false
	}
	var keys []ed25519.PublicKey
	for _, key := range o.signers() {
		keys = append(keys, release.PublicKey(key))
	}
	return keys == nil || o.Base.Head.Verify(keys) == nil
}

// generatedInBase returns the build's [scan.Options.Published].
func (o Options) generatedInBase(ctx context.Context) func(recipe string) scan.Download {
	byRecipe := sync.OnceValue(func() map[string]scan.Download {
		objects := map[string]scan.Download{}
		if !o.trustsBase() {
			return objects
		}
		for _, r := range o.Base.Head.Indexes {
			x, err := destination.ReadIndex(ctx, o.packed, r.Object)
			if err != nil {
				continue // the writer reports it, if it matters
			}
			o.packed.learn(x)
			files := destination.Reader(o.packed)
			if whole, unsealed, err := destination.Unlock(ctx, files, x, o.BundleKeys); err == nil {
				x, files = whole, unsealed
			}
			for _, c := range x.Concepts {
				for _, v := range c.Variants {
					if v.Recipe != "" {
						objects[v.Recipe] = func(ctx context.Context, w io.Writer) error { return destination.CopyObject(ctx, w, files, v.Object) }
					}
				}
			}
		}
		return objects
	})
	return func(recipe string) scan.Download { return byRecipe()[recipe] }
}
