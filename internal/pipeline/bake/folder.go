package bake

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/satchel/satchel/internal/base/atomicfile"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// guardLineEnds keeps Git from converting committed objects, which on Windows it does
// by default. They would no longer match their digests.
func guardLineEnds(out string) error {
	return writeFile(filepath.Join(objectsFolder(out), ".gitattributes"), []byte("* -text\n"))
}

func objectsFolder(out string) string {
	return filepath.Dir(filepath.Join(out, filepath.FromSlash(release.BakedPath(release.Digest{}))))
}

// checkFolder refuses to replace a file that an earlier bake did not write.
func checkFolder(out string) error {
	if _, err := os.Stat(filepath.Join(out, destination.StateFolder)); err == nil {
		return fmt.Errorf("%s holds a built release: bake into a folder of its own", out)
	}
	path := filepath.Join(out, release.BakedHead)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		_, err = release.DecodeHead(data)
	}
	if err != nil {
		return fmt.Errorf("%s is not from an earlier bake (%w): remove it, or choose another folder", path, err)
	}
	return nil
}

func writeFile(target string, data []byte) error {
	return atomicfile.Write(target, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

func removeStale(out string, keep map[release.Digest]release.Object) error {
	folder := objectsFolder(out)
	atomicfile.RemoveAbandoned(out)
	atomicfile.RemoveAbandoned(folder)
	entries, err := os.ReadDir(folder)
	for _, e := range entries {
		var digest release.Digest
		if !e.Type().IsRegular() || digest.UnmarshalText([]byte(e.Name())) != nil {
			continue
		}
		if _, ok := keep[digest]; !ok {
			err = errors.Join(err, os.Remove(filepath.Join(folder, e.Name())))
		}
	}
	return err
}
