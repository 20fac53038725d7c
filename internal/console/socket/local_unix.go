//go:build unix

package socket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
)

const (
	suffix    = ".sock"
	entryType = fs.ModeSocket

	// maxPath is what a socket's address holds on macOS and the BSDs. Linux has four bytes more.
	maxPath = 103
)

// defaultFolder avoids TMPDIR and XDG_RUNTIME_DIR on desktops: they can differ between
// a game's launcher and a terminal, and on macOS the first is long.
func defaultFolder() (string, error) {
	parent := "/tmp"
	if runtime.GOOS == "android" || runtime.GOOS == "ios" {
		parent = os.TempDir()
	}
	return filepath.Join(parent, fmt.Sprintf("satchel-%d", os.Geteuid())), nil
}

func checkPrivate(dir string) error {
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	return judge(dir, info, os.Geteuid())
}

func judge(dir string, info fs.FileInfo, user int) error {
	stat, ok := info.Sys().(*syscall.Stat_t)
	switch {
	case !info.IsDir():
		return fmt.Errorf("%s is a link or a file, not a folder: remove it, or set %s to another", dir, FolderVariable)
	case !ok || int(stat.Uid) != user:
		return fmt.Errorf("the folder %s belongs to another user: set %s to one of your own", dir, FolderVariable)
	case info.Mode().Perm()&0o077 != 0:
		return fmt.Errorf("the folder %s is open to other users (mode %04o): chmod 700 it, or set %s to another", dir, info.Mode().Perm(), FolderVariable)
	}
	return nil
}

func address(file string) string { return file }

func listen(file string) (net.Listener, error) {
	if len(file) > maxPath {
		return nil, fmt.Errorf("the socket's path %s is longer than %d bytes: set %s to a shorter folder", file, maxPath, FolderVariable)
	}
	l, err := net.Listen("unix", file)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(file, 0o600); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "unix", address)
}

// isStale wants two signs. A live game refuses too, just before it listens, and one
// in a container has a process ID that means nothing here.
func isStale(file string, pid int) bool {
	if !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return false
	}
	conn, err := net.DialTimeout("unix", file, time.Second)
	if err == nil {
		conn.Close()
	}
	return IsAbsent(err)
}

// IsAbsent reports whether an error of [Dial] means that nothing listens at a local address.
func IsAbsent(err error) bool {
	return errors.Is(err, syscall.ECONNREFUSED) || errors.Is(err, fs.ErrNotExist)
}
