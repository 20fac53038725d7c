package loader

import (
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/realfiles"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/transport"
)

// Folder downloads content and what it depends on, and returns a folder in which each concept is
// a file of that name, for an engine that opens a file's neighbours. It stays as it is until
// release is called or the loader closes. In a browser it fails with [errors.ErrUnsupported].
//
// The files are copies, so writing there cannot damage the cache. A later call for the same content,
// in any run, writes only the files that differ. The copies lie in CacheDir, outside the quota, until
// [Loader.Remove] or [Loader.Clear], or until they have not been used for 30 days.
//
// No build has seen what a mod's file depends on, so it comes with the mods' files beside and below it.
func (l *Loader) Folder(ctx context.Context, c Content) (dir string, release func(), err error) {
	err = l.withFiles(ctx, c, func(files []realfiles.File) (err error) {
		dir, release, err = l.files.Folder(ctx, fmt.Sprintf("%s %q %q %v", l.keeper.Owner, c.Concepts, c.Bundles, c.All), files)
		return err
	})
	if err != nil {
		return "", nil, err
	}
	return dir, l.untilClose(release), nil
}

// untilClose returns a function that calls release once. Close calls it at the latest.
func (l *Loader) untilClose(release func()) func() {
	release = sync.OnceFunc(release)
	l.releases.Add(&release)
	return func() {
		l.releases.Remove(&release)
		release()
	}
}

// withFiles downloads content, all from one index, and calls use with its files.
func (l *Loader) withFiles(ctx context.Context, c Content, use func([]realfiles.File) error) error {
	v, concepts, err := l.expand(ctx, c)
	for err == nil {
		defer l.indexes.Use(v)()
		concepts = v.WithNeeds(append(concepts, v.Overrides.Neighbours(v.WithNeeds(concepts))...))
		if err = l.locator.Download(ctx, transport.Normal, locate.BatchOptions{}, concepts, v); err == nil {
			break
		}
		if v = l.afterPrune(ctx, c, v, err); v != nil {
			concepts, err = v.Expand(c.selection())
		}
	}
	if err != nil {
		return err
	}
	l.indexes.NoteRead(v)
	var files []realfiles.File
	for _, concept := range concepts {
		digest, err := l.locator.Digest(ctx, v, concept)
		if err != nil {
			return view.ForConcept(concept, err)
		}
		files = append(files, realfiles.File{Concept: concept, Digest: digest, Open: func() (io.ReadCloser, error) {
			f, err := openWhole(l.locator, ctx, v, concept, locate.Access{Class: transport.Normal})
			return f, view.ForConcept(concept, err)
		}})
	}
	return use(files)
}
