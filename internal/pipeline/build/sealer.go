package build

import (
	"crypto/cipher"
	"crypto/sha256"
	"io"
	"io/fs"
	"os"
	"sync"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
)

// A sealer stands between a locked bundle's writer and the folder. The writer sees the files that an
// open bundle would have, and the folder gets only their encrypted forms.
type sealer struct {
	key    seal.Key
	folder *output

	mu    sync.Mutex
	names release.SealedNames // of the previous release's files, and of those that this build has made
}

// find fails for a file that is not the bundle's, so that no open path is ever asked for.
func (s *sealer) find(f release.File) (release.File, seal.Cipher, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored, c := seal.Find(f, seal.Files{Key: s.key, Names: s.names})
	if stored == f {
		return stored, c, fs.ErrNotExist
	}
	return stored, c, nil
}

func (s *sealer) has(f release.File) bool {
	stored, _, err := s.find(f)
	return err == nil && s.folder.has(stored)
}

func createPrivateTemp() (*os.File, error) { return os.CreateTemp("", "satchel-locked-") }

// stage is [output.stage]. A file's cipher depends on all of its bytes, so they wait in a temporary file.
func (s *sealer) stage(write func(io.Writer) (release.File, error)) error {
	plain, err := createPrivateTemp()
	if err != nil {
		return err
	}
	defer os.Remove(plain.Name())
	defer plain.Close()
	h := sha256.New()
	f, err := write(io.MultiWriter(plain, h))
	if err != nil || f.Path == "" || s.has(f) {
		return err
	}
	return s.put(f, plain, release.Digest(h.Sum(nil)))
}

// put encrypts a file whose bytes have that digest.
func (s *sealer) put(f release.File, plain io.ReaderAt, digest release.Digest) error {
	start := make([]byte, 1)
	_, _ = plain.ReadAt(start, 0) // the file may be empty
	name := s.key.NameFor(digest, start)
	err := s.folder.stage(func(to io.Writer) (release.File, error) {
		encoded, err := writeEncoded(to, func(to io.Writer) error {
			sealed := cipher.StreamReader{S: s.key.CipherFor(name).From(0), R: io.NewSectionReader(plain, 0, f.Size)}
			_, err := io.CopyBuffer(to, sealed, make([]byte, min(f.Size+1, 1<<20)))
			return err
		})
		copy(name[sha256.Size:], encoded.Tag[:])
		return release.File{Path: name.Path(), Size: f.Size}, err
	})
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.names[f.Path] = name
	}
	return err
}

// namesOf returns the names of an index's files, and of the earlier versions from which the next
// build will make patches.
func (s *sealer) namesOf(x *release.Index) release.SealedNames {
	files := x.Files()
	for _, c := range x.Concepts {
		for _, v := range c.Variants {
			for _, patches := range [][]release.Patch{v.Patches, v.Deltas} {
				for _, p := range patches {
					path, _ := p.FromPath()
					files = append(files, release.File{Path: path})
				}
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	names := release.SealedNames{}
	for _, f := range files {
		if name, ok := s.names[f.Path]; ok {
			names[f.Path] = name
		}
	}
	return names
}
