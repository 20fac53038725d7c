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

// create makes a file and its folders, and has write fill it.
func create(path string, write func(io.Writer)) {
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	f := must(os.Create(path))
	defer f.Close() // if write fails
	write(f)
	check(f.Close())
}

func writeFile(path string, data []byte) { create(path, func(w io.Writer) { must(w.Write(data)) }) }

// writeNoise writes an incompressible file.
func writeNoise(path string, seed int, size int64) {
	create(path, func(w io.Writer) { must(io.CopyN(w, random(seed), size)) })
}

func smallName(i int) string { return fmt.Sprintf("set%03d/file%06d.bin", i/500, i) }

// writeSmallFiles writes files whose sizes are log-normal, with a median of 1 KiB.
func writeSmallFiles(dir string, n int) {
	sizes := rand.New(random(-1))
	for i := range n {
		writeNoise(filepath.Join(dir, smallName(i)), i, int64(1024*math.Exp(sizes.NormFloat64())))
	}
}

// findCorpus skips the case if there is none.
func findCorpus() string {
	dir, err := testenv.FindCorpus()
	if err != nil {
		check(fmt.Errorf("%w: %w", errSkipped, err))
	}
	return dir
}

// A tree is the digests of a folder's files.
type tree struct {
	names   []string
	digests map[string][32]byte
	bytes   int64
}

func digestOf(fsys fs.FS, name string) (digest [32]byte, size int64) {
	f, h := must(fsys.Open(name)), sha256.New()
	defer f.Close()
	size = must(io.Copy(h, f))
	return [32]byte(h.Sum(nil)), size
}

func readTree(dir string) *tree {
	t, fsys := &tree{digests: map[string][32]byte{}}, os.DirFS(dir)
	check(fs.WalkDir(fsys, ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			digest, size := digestOf(fsys, name)
			t.names, t.digests[name], t.bytes = append(t.names, name), digest, t.bytes+size
		}
		return err
	}))
	return t
}

// check fails unless fsys has every file of the tree.
func (t *tree) check(fsys fs.FS) {
	for _, name := range t.names {
		if digest, _ := digestOf(fsys, name); digest != t.digests[name] {
			check(fmt.Errorf("%s is wrong", name))
		}
	}
}

// checkCache fails unless a cache serves every file of the tree, offline.
func (t *tree) checkCache(url, dir string) {
	with(loader.Config{IndexURL: url, CacheDir: dir, Offline: true}, func(l *loader.Loader) { t.check(l.FS()) })
}

func writeZip(path, dir string) {
	create(path, func(w io.Writer) {
		archive := zip.NewWriter(w)
		check(errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close()))
	})
}
