package main

import (
	"archive/zip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
)

func random(seed int) *rand.ChaCha8 { return rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, seed))) }

// writeNoise writes an incompressible file.
func writeNoise(path string, seed int, size int64) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	_, err = io.CopyN(f, random(seed), size)
	return errors.Join(err, f.Close())
}

func smallName(i int) string { return fmt.Sprintf("set%03d/file%06d.bin", i/500, i) }

// writeSmallFiles writes files whose sizes are log-normal, with a median of 1 KiB.
func writeSmallFiles(dir string, n int) error {
	sizes := rand.New(random(-1))
	for i := range n {
		if err := writeNoise(filepath.Join(dir, smallName(i)), i, int64(1024*math.Exp(sizes.NormFloat64()))); err != nil {
			return err
		}
	}
	return nil
}

func findCorpus() (string, error) {
	dir, err := testenv.FindCorpus()
	if err != nil {
		return "", fmt.Errorf("%w: %w", errSkipped, err)
	}
	return dir, nil
}

// A tree is the digests of a folder's files.
type tree struct {
	names   []string
	digests map[string][32]byte
	bytes   int64
}

func digestOf(fsys fs.FS, name string) (digest [32]byte, size int64, err error) {
	f, err := fsys.Open(name)
	if err != nil {
		return digest, 0, err
	}
	defer f.Close()
	h := sha256.New()
	size, err = io.Copy(h, f)
	return [32]byte(h.Sum(nil)), size, err
}

func readTree(dir string) (*tree, error) {
	t, fsys := &tree{digests: map[string][32]byte{}}, os.DirFS(dir)
	return t, fs.WalkDir(fsys, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		digest, size, err := digestOf(fsys, name)
		t.names, t.digests[name], t.bytes = append(t.names, name), digest, t.bytes+size
		return err
	})
}

// check fails unless fsys has every file of the tree.
func (t *tree) check(fsys fs.FS) error {
	for _, name := range t.names {
		if digest, _, err := digestOf(fsys, name); err != nil || digest != t.digests[name] {
			return errors.Join(fmt.Errorf("%s is wrong", name), err)
		}
	}
	return nil
}

// checkCache fails unless a cache serves every file of the tree, offline.
func (t *tree) checkCache(url, dir string) error {
	return with(loader.Config{IndexURL: url, CacheDir: dir, Offline: true}, func(l *loader.Loader) error { return t.check(l.FS()) })
}

func writeZip(path, dir string) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	w := zip.NewWriter(f)
	return errors.Join(w.AddFS(os.DirFS(dir)), w.Close(), f.Close())
}
