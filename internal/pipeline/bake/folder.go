package bake

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/satchel/satchel/internal/base/atomicfile"
	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/secret"
	"github.com/satchel/satchel/internal/pipeline/statcache"
)

// copiesAtOnce suits a disk and a host alike.
const copiesAtOnce = 8

// copyObjects adds the objects that the folder lacks, and syncs them together. It adds none if
// one of the concepts holds a secret, as it may in a release that another version of Satchel built.
func copyObjects(ctx context.Context, o Options, objects map[release.Digest]release.Object, concepts []*release.Concept) error {
	unvouched := map[release.Digest]string{}
	for _, c := range concepts {
		for _, v := range c.Variants {
			if !c.SecretAllowed {
				unvouched[v.SHA256] = c.Name
			}
		}
	}
	folder := destination.NewFolder(o.Out)
	defer os.RemoveAll(folder.Path(destination.StateFolder)) // it holds only staged files
	defer folder.Close()
	err := parallel.Each(ctx, copiesAtOnce, slices.Collect(maps.Values(objects)), func(ctx context.Context, object release.Object) error {
		path := release.BakedPath(object.SHA256)
		if digest, _, err := statcache.HashFile(folder.Path(path)); err != nil || digest != object.SHA256 {
			if err := folder.Stage(func(w io.Writer) (string, error) { return path, destination.CopyObject(ctx, w, o.Release, object) }); err != nil {
				return err
			}
		}
		if concept, ok := unvouched[object.SHA256]; ok {
			return checkSecret(ctx, folder, concept, release.File{Path: path, Size: object.Size})
		}
		return nil
	})
	if err != nil {
		return err
	}
	return folder.Flush(ctx)
}

func checkSecret(ctx context.Context, folder *destination.Folder, concept string, file release.File) error {
	f, err := folder.Open(ctx, file)
	if err != nil {
		return err
	}
	defer f.Close()
	kind, err := secret.Find(concept, f.(io.ReaderAt), file.Size) // a folder opens files
	if kind != "" {
		return fmt.Errorf("%s holds %s, which every player could read: build the release again, which says what to do", concept, kind)
	}
	return err
}

func objectsFolder(out string) string {
	return filepath.Dir(filepath.Join(out, filepath.FromSlash(release.BakedPath(release.Digest{}))))
}

// checkFolder refuses to replace a file that an earlier bake did not write.
func checkFolder(out string) error {
	if destination.NewFolder(out).Used() {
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
