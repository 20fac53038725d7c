package loader

import (
	"errors"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/satchel/satchel/internal/client/view"
)

var errIsDir = errors.New("is a folder")

type fileInfo struct {
	name string
	size int64
	dir  bool
}

func (i fileInfo) Name() string       { return i.name }
func (i fileInfo) Size() int64        { return i.size }
func (i fileInfo) ModTime() time.Time { return time.Time{} }
func (i fileInfo) IsDir() bool        { return i.dir }
func (i fileInfo) Sys() any           { return nil }

func (i fileInfo) Mode() fs.FileMode {
	if i.dir {
		return fs.ModeDir | 0o555
	}
	return 0o444
}

// A dirEntry looks its size up when asked, since that may become known later.
type dirEntry struct {
	fsys *conceptFS
	view *view.View
	path string
	dir  bool
}

func (e dirEntry) Name() string      { return path.Base(e.path) }
func (e dirEntry) IsDir() bool       { return e.dir }
func (e dirEntry) Type() fs.FileMode { return fileInfo{dir: e.dir}.Mode().Type() }
func (e dirEntry) String() string    { return fs.FormatDirEntry(e) }

func (e dirEntry) Info() (fs.FileInfo, error) {
	info := fileInfo{name: e.Name(), dir: e.dir}
	if !e.dir {
		var err error
		if info.size, err = e.fsys.size(e.view, e.path); err != nil {
			return nil, &fs.PathError{Op: "stat", Path: e.path, Err: err}
		}
	}
	return info, nil
}

// A dirFile is an open folder.
type dirFile struct {
	name   string
	list   func() []fs.DirEntry // nil once called
	unread []fs.DirEntry
}

func (d *dirFile) Stat() (fs.FileInfo, error) {
	return fileInfo{name: path.Base(d.name), dir: true}, nil
}
func (d *dirFile) Close() error { return nil }

func (d *dirFile) Read([]byte) (int, error) {
	return 0, &fs.PathError{Op: "read", Path: d.name, Err: errIsDir}
}

func (d *dirFile) ReadDir(n int) ([]fs.DirEntry, error) {
	if d.list != nil {
		d.unread, d.list = d.list(), nil
	}
	if n > 0 && len(d.unread) == 0 {
		return nil, io.EOF
	}
	if n <= 0 || n > len(d.unread) {
		n = len(d.unread)
	}
	entries := d.unread[:n:n]
	d.unread = d.unread[n:]
	return entries, nil
}
