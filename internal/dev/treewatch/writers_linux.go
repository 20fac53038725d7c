package treewatch

import (
	"errors"

	"golang.org/x/sys/unix"
)

// hasWriter reports whether some program has a file open for writing. fsnotify does not
// tell when a file is closed, but Linux refuses a read lease on a file that has a writer.
// known is false where there are no leases, as for another user's file.
func hasWriter(file string) (has, known bool) {
	fd, err := unix.Open(file, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, false
	}
	defer unix.Close(fd)
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); err != nil {
		return errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EAGAIN)
	}
	_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // closing ends the lease too
	return false, true
}
