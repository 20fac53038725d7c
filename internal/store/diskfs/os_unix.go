//go:build unix

package diskfs

import (
	"os"

	"golang.org/x/sys/unix"
)

var fullCodes = []error{unix.ENOSPC, unix.EDQUOT}

const readOnlyCode = unix.EROFS

// CheckWritable fails if this process may not create files in dir.
func CheckWritable(dir string) error {
	if err := unix.Access(dir, unix.W_OK); isRefusal(err) {
		return &os.PathError{Op: "write to", Path: dir, Err: err}
	}
	return nil
}

// CheckMappable fails if the named file, which may be empty, cannot be mapped. Shared folders of
// virtual machines and some FUSE file systems refuse.
func CheckMappable(name string) error {
	f, err := Open(name, os.O_RDWR)
	if err != nil {
		return err
	}
	defer f.Close()
	data, err := Map(f, 1)
	if err == nil {
		Unmap(data)
	}
	return err
}

// Map maps the first size bytes of f for reading.
func Map(f *os.File, size int) ([]byte, error) {
	data, err := unix.Mmap(int(f.Fd()), 0, size, unix.PROT_READ, unix.MAP_SHARED)
	return data, os.NewSyscallError("mmap", err)
}

// Unmap ends a mapping that [Map] returned.
func Unmap(data []byte) { _ = unix.Munmap(data) }

// Trim takes the pages of a mapping out of this process's memory. They stay in the system's
// cache, and come back when they are read.
func Trim(data []byte) { _ = unix.Madvise(data, unix.MADV_DONTNEED) }
