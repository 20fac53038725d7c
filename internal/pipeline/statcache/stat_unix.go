//go:build unix && !aix

package statcache

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Stat returns a file's stamp. It follows links.
func Stat(path string) (Stamp, error) {
	var s unix.Stat_t
	err := unix.Stat(path, &s)
	for err != nil && errors.Is(err, unix.EINTR) {
		err = unix.Stat(path, &s)
	}
	if err != nil {
		return Stamp{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return Stamp{Size: s.Size, Modified: s.Mtim.Nano(), Changed: s.Ctim.Nano(), Inode: s.Ino}, nil
}
