//go:build !js

// Package diskfs is the cache's way to the file system. Every change goes
// through an [FS], so that tests can fail it or cut the power, and the
// differences between platforms end here.
package diskfs

import (
	"cmp"
	"io"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/base/atomicfile"
)

// An FS changes files. Reading folders and file sizes needs no FS.
type FS interface {
	OpenFile(name string, flag int) (File, error)
	Rename(from, to string) error
	Remove(name string) error

	// TryRemove is Remove for a file that another process may keep open for long. It does not wait.
	TryRemove(name string) error

	// SyncDir makes the names in a folder durable.
	SyncDir(dir string) error

	// Transact runs commit, in which bbolt writes and syncs the named file by
	// its own means.
	Transact(name string, commit func() error) error

	// Free returns the bytes available in dir, or more than any disk has if that is unknown.
	Free(dir string) uint64
}

// unknownRoom lets whatever needs room be tried.
const unknownRoom = math.MaxUint64

// A File is an open file.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Stat() (fs.FileInfo, error)
	Truncate(size int64) error
	Sync() error

	// StartWriteback asks for a range to be sent to the disk now, without waiting,
	// so that a later Sync has little left to do.
	StartWriteback(off, n int64)
}

// OS is the real file system.
type OS struct{}

type osFile struct{ *os.File }

// Open is [os.OpenFile], but waits a moment for another process that is renaming the file,
// as Windows requires.
func Open(name string, flag int) (f *os.File, err error) {
	err = atomicfile.Retry(func() (err error) {
		f, err = os.OpenFile(name, flag, 0o666)
		return err
	})
	return f, err
}

// OpenFile implements [FS].
func (OS) OpenFile(name string, flag int) (File, error) {
	f, err := Open(name, flag)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

// Rename implements [FS].
func (OS) Rename(from, to string) error {
	return atomicfile.Retry(func() error { return os.Rename(from, to) })
}

// Remove implements [FS]. A file that is already gone is not an error.
func (OS) Remove(name string) error {
	if err := atomicfile.Retry(func() error { return os.Remove(name) }); !os.IsNotExist(err) {
		return err
	}
	return nil
}

// TryRemove implements [FS].
func (OS) TryRemove(name string) error { return os.Remove(name) }

// SyncDir implements [FS].
func (OS) SyncDir(dir string) error { return atomicfile.SyncDir(dir) }

// Transact implements [FS].
func (OS) Transact(_ string, commit func() error) error { return commit() }

// Overwrite gives the file to, which may be open, the content of from, durably.
func Overwrite(fsys FS, from, to string) error {
	src, err := fsys.OpenFile(from, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := fsys.OpenFile(to, os.O_WRONLY|os.O_CREATE)
	if err != nil {
		return err
	}
	size, err := io.Copy(io.NewOffsetWriter(dst, 0), io.NewSectionReader(src, 0, math.MaxInt64))
	if err == nil {
		err = cmp.Or(dst.Truncate(size), dst.Sync())
	}
	return cmp.Or(err, dst.Close())
}

// IsFull reports whether err means that the disk or the user's quota is full.
// It goes by the text, because bbolt wraps some errors with %s.
func IsFull(err error) bool {
	return err != nil && slices.ContainsFunc(fullCodes, func(code error) bool { return strings.Contains(err.Error(), code.Error()) })
}

// Names reports whether name still leads to the open file.
func Names(name string, f interface{ Stat() (fs.FileInfo, error) }) bool {
	named, err := os.Stat(name)
	if err != nil {
		return false
	}
	open, err := f.Stat()
	return err == nil && os.SameFile(named, open)
}
