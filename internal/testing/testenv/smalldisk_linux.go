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
	return mount(t, "tmpfs", "size=8m")
}

// Overlay returns a folder that shows image as a container does, and has 8 MiB for changes. It
// skips the test if it may not mount one.
func Overlay(t testing.TB, image string) string {
	t.Helper()
	changes := SmallDisk(t) // the temporary folder may itself be an overlay, which cannot hold them
	upper, work := filepath.Join(changes, "upper"), filepath.Join(changes, "work")
	sample.Must(t, errors.Join(os.Mkdir(upper, 0o777), os.Mkdir(work, 0o777)))
	return mount(t, "overlay", "lowerdir="+image+",upperdir="+upper+",workdir="+work)
}

func mount(t testing.TB, kind, options string) string {
	t.Helper()
	dir := t.TempDir()
	if err := syscall.Mount(kind, dir, kind, 0, options); err != nil {
		t.Skipf("cannot mount a file system of type %s: %v", kind, err)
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
