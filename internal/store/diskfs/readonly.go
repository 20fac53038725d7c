//go:build !js

package diskfs

import (
	"errors"
	"io/fs"
	"os"
)

// ErrReadOnly is the answer of [ReadOnly] to every change.
var ErrReadOnly = errors.New("the folder is read-only")

// ReadOnly is the real file system, without the means to change it.
type ReadOnly struct{ OS }

// OpenFile implements [FS].
func (r ReadOnly) OpenFile(name string, flag int) (File, error) {
	if flag != os.O_RDONLY {
		return nil, ErrReadOnly
	}
	return r.OS.OpenFile(name, flag)
}

// Rename implements [FS].
func (ReadOnly) Rename(_, _ string) error { return ErrReadOnly }

// Remove implements [FS].
func (ReadOnly) Remove(string) error { return ErrReadOnly }

// TryRemove implements [FS].
func (ReadOnly) TryRemove(string) error { return ErrReadOnly }

// SyncDir implements [FS].
func (ReadOnly) SyncDir(string) error { return nil }

// Transact implements [FS].
func (ReadOnly) Transact(string, func() error) error { return ErrReadOnly }

// isRefusal reports whether err means that a folder cannot be written.
func isRefusal(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, readOnlyCode) || IsFull(err)
}
