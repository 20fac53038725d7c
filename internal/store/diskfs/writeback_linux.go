//go:build !android

package diskfs

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

func (f osFile) StartWriteback(off, n int64) {
	_ = unix.SyncFileRange(int(f.Fd()), off, n, unix.SYNC_FILE_RANGE_WRITE)
}

// WriteDirect writes p past the system's page cache, and reports whether it could. If
// not, the caller writes all of p the usual way, which also names any error.
func WriteDirect(file File, p []byte, off int64) bool {
	const page = 4096
	f, ok := file.(osFile)
	if !ok || len(p) == 0 || (uintptr(unsafe.Pointer(&p[0]))|uintptr(len(p))|uintptr(off))%page != 0 {
		return false
	}
	fd := f.Fd()
	flags, err := unix.FcntlInt(fd, unix.F_GETFL, 0)
	if err != nil {
		return false
	}
	if _, err := unix.FcntlInt(fd, unix.F_SETFL, flags|unix.O_DIRECT); err != nil {
		return false
	}
	defer func() { _, _ = unix.FcntlInt(fd, unix.F_SETFL, flags) }() // it has just worked
	_, err = f.WriteAt(p, off)
	return err == nil
}
