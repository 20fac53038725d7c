package testenv

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/satchel/satchel/internal/testing/sample"
)

// SmallDisk returns a folder that is a file system of 8 MiB. It skips the test if it
// may not mount one.
func SmallDisk(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=8m"); err != nil {
		t.Skip("cannot mount a tmpfs:", err)
	}
	t.Cleanup(func() {
		if err := syscall.Unmount(dir, syscall.MNT_DETACH); err != nil {
			t.Error(err)
		}
	})
	return dir
}

// FillDisk leaves at most that many bytes free on a [SmallDisk], until makeRoom is called.
func FillDisk(t testing.TB, dir string, free int64) (makeRoom func()) {
	t.Helper()
	name := filepath.Join(dir, "filler")
	if err := os.WriteFile(name, make([]byte, 9<<20), 0o666); !errors.Is(err, syscall.ENOSPC) {
		t.Fatal("the disk did not fill up:", err)
	}
	info, err := os.Stat(name)
	sample.Must(t, err)
	sample.Must(t, os.Truncate(name, info.Size()-free))
	return func() { sample.Must(t, os.Remove(name)) }
}
