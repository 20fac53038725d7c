// Package atomicfile writes a file so that, even after a power cut, its name leads
// to the old content or to the whole of the new.
package atomicfile

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// TempPrefix starts every temporary name. Its dot hides the file from go:embed.
const TempPrefix = ".satchel-"

// abandonedAfter is far longer than any writer takes.
const abandonedAfter = 6 * time.Hour

// TempName returns an unused name beside target, with the same extension.
func TempName(target string) string {
	return filepath.Join(filepath.Dir(target), TempPrefix+rand.Text()+filepath.Ext(target))
}

// Write replaces target with what write produces. It makes missing folders.
func Write(target string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	temp := TempName(target)
	f, err := os.Create(temp)
	if err != nil {
		return err
	}
	err = errors.Join(write(f), f.Close())
	if err == nil {
		err = Replace(temp, target)
	}
	if err != nil {
		_ = os.RemoveAll(temp)
	}
	return err
}

// Replace syncs the closed file temp and renames it to target. The new name itself
// is durable only after [SyncDir].
func Replace(temp, target string) error {
	if err := SyncFile(temp); err != nil {
		return err
	}
	return Retry(func() error { return os.Rename(temp, target) })
}

// RemoveAbandoned deletes the temporary files and folders that killed writers left in
// dir hours ago. What cannot be deleted stays for the next call.
func RemoveAbandoned(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), TempPrefix) {
			continue
		}
		info, err := e.Info()
		if err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.RemoveAll(filepath.Join(dir, e.Name()))
		}
	}
}

// SyncFile makes a file's content durable.
func SyncFile(name string) error { return openAndSync(name, os.O_RDWR) }

// SyncDir makes the names in a folder durable.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // it cannot sync a folder, and NTFS journals renames in order
	}
	err := openAndSync(dir, os.O_RDONLY)
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return nil // nor can some network and FUSE file systems
	}
	return err
}

func openAndSync(name string, flag int) error {
	f, err := os.OpenFile(name, flag, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// Retry runs a file operation. On Windows it tries again for a quarter of a second
// while another program, such as a virus scanner, has the file open.
func Retry(op func() error) error {
	const sharingViolation = syscall.Errno(32)
	for wait := time.Millisecond; ; wait *= 2 {
		err := op()
		busy := runtime.GOOS == "windows" && (errors.Is(err, sharingViolation) || errors.Is(err, fs.ErrPermission))
		if !busy || wait > 200*time.Millisecond {
			return err
		}
		time.Sleep(wait)
	}
}
