package build

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/statcache"
)

// downloads is how many files are fetched from a base at once.
const downloads = 16

var errLacking = errors.New("missing or damaged")

// An output is the folder being built into. It knows which of its files are sound,
// and fetches others from the base.
type output struct {
	folder   *destination.Folder
	files    destination.Reader // those of the folder
	base     destination.Reader // may be nil
	sealer   *sealer            // set for a locked bundle, whose files it takes in place of the folder
	channel  string
	verified *statcache.Cache // the files whose content has been checked

	mu      sync.Mutex      // guards sound and written
	sound   map[string]bool // the files of this release that are in place or staged
	written []release.File
}

func newOutput(folder *destination.Folder, o Options) *output {
	out := &output{folder: folder, files: folder, channel: o.Channel, verified: new(statcache.Cache), sound: map[string]bool{}}
	if o.packed != nil {
		out.base = o.packed
	}
	if !o.Rehash {
		out.verified = statcache.Load(out.statePath("files"))
	}
	return out
}

func (o *output) statePath(kind string) string {
	return o.folder.Path(destination.StateFolder + "/build/" + o.channel + "." + kind)
}

// verify reports whether the file at path has the content that its name stands
// for. It reads the file only if that has changed since it last did.
func (o *output) verify(path string) bool {
	location := o.folder.Path(path)
	stamp, err := statcache.Stat(location)
	if err != nil {
		return false
	}
	if _, ok := o.verified.Get(path, stamp); ok {
		return true
	}
	readAt := time.Now()
	digest, _, err := statcache.HashFile(location)
	if err != nil || !(release.File{Path: path}).Matches(digest) {
		return false
	}
	o.verified.Put(path, statcache.Entry{Stamp: stamp}, readAt)
	return true
}

// has reports whether the folder holds a file, and counts it as the release's.
func (o *output) has(f release.File) bool {
	if o.sealer != nil {
		return o.sealer.has(f)
	}
	o.mu.Lock()
	known := o.sound[f.Path]
	o.mu.Unlock()
	if known || !o.verify(f.Path) {
		return known
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sound[f.Path] = true
	return true
}

// stage adds the file that write makes and describes, unless that has no path or
// the folder has it.
func (o *output) stage(write func(io.Writer) (release.File, error)) error {
	if o.sealer != nil {
		return o.sealer.stage(write)
	}
	return o.folder.Stage(func(w io.Writer) (string, error) {
		f, err := write(w)
		if err != nil || f.Path == "" || o.has(f) {
			return "", err
		}
		o.mu.Lock()
		defer o.mu.Unlock()
		o.sound[f.Path], o.written = true, append(o.written, f)
		return f.Path, nil
	})
}

func (o *output) put(f release.File, data []byte) error {
	if o.has(f) {
		return nil
	}
	if o.sealer != nil {
		return o.sealer.put(f, bytes.NewReader(data), release.Sum(data))
	}
	return o.stage(func(w io.Writer) (release.File, error) {
		_, err := w.Write(data)
		return f, err
	})
}

// obtain makes the folder hold a file, from the base if need be. If neither has
// it, the error matches errLacking.
func (o *output) obtain(ctx context.Context, f release.File) error {
	if o.has(f) {
		return nil
	}
	err := fs.ErrNotExist
	if o.base != nil {
		err = o.stage(func(w io.Writer) (release.File, error) { return f, destination.CopyFile(ctx, w, o.base, f) })
	}
	if lacking(err) {
		return fmt.Errorf("%s is %w", f.Path, errLacking)
	}
	return err
}

func lacking(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, destination.ErrDamaged)
}

func (o *output) obtainAll(ctx context.Context, files []release.File) error {
	return parallel.Each(ctx, downloads, files, o.obtain)
}

func (o *output) folderOrBase() destination.Reader {
	if o.base == nil {
		return o.files
	}
	return destination.Either(o.files, o.base)
}

// read tries the folder, and then the base.
func (o *output) read(from func(destination.Reader) ([]byte, error)) ([]byte, error) {
	data, err := from(o.files)
	if err == nil {
		return data, nil
	}
	if o.base != nil {
		if data, err = from(o.base); !lacking(err) {
			return data, err
		}
	}
	return nil, fmt.Errorf("%w: %w", errLacking, err)
}

func (o *output) readObject(ctx context.Context, object release.Object) ([]byte, error) {
	return o.read(func(r destination.Reader) ([]byte, error) { return destination.ReadObject(ctx, r, object) })
}

// createTemp returns a file for the caller to remove. A locked bundle's is not in the folder, where a kill would leave it.
func (o *output) createTemp() (*os.File, error) {
	if o.sealer != nil {
		return createPrivateTemp()
	}
	return o.folder.CreateTemp()
}

func (o *output) totals() (files int, size int64) {
	for _, f := range o.written {
		size += f.Size
	}
	return len(o.written), size
}
