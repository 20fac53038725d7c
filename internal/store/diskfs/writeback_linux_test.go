//go:build !android

package diskfs

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestDirectAndUsualWritesMix(t *testing.T) {
	name := filepath.Join(t.TempDir(), "f")
	f, err := OS{}.OpenFile(name, os.O_RDWR|os.O_CREATE)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	pages := bytes.Repeat([]byte("d"), 1<<20)
	if WriteDirect(f, pages, 1) || WriteDirect(f, pages[:5000], 0) {
		t.Error("a write that is not of whole pages was taken")
	}
	if !WriteDirect(f, pages, 4096) {
		t.Skip("this file system has no direct writes")
	}
	_, before := f.WriteAt(bytes.Repeat([]byte("u"), 4096), 0)
	_, after := f.WriteAt([]byte("end"), 4096+1<<20)
	got, err := os.ReadFile(name)
	if want := string(bytes.Repeat([]byte("u"), 4096)) + string(pages) + "end"; string(got) != want {
		t.Errorf("read %d bytes that differ: %v", len(got), errors.Join(before, after, err))
	}
}
