package cache

import (
	"errors"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// A process that renames a file keeps everybody else from opening it for that moment.
func TestOpenWaitsForAFileThatAnotherProcessIsRenaming(t *testing.T) {
	for _, name := range []string{formatName, "catalogue-1.db"} {
		synctest.Test(t, func(t *testing.T) {
			dir, data := t.TempDir(), content(1, 500)
			s := openAt(t, dir)
			check(t, errors.Join(put(s, data), s.Close()))
			path, err := syscall.UTF16PtrFromString(filepath.Join(dir, rootName, name))
			check(t, err)
			exclusive, err := syscall.CreateFile(path, syscall.GENERIC_READ, 0, nil, syscall.OPEN_EXISTING, 0, 0)
			check(t, err)
			time.AfterFunc(20*time.Millisecond, func() { _ = syscall.CloseHandle(exclusive) })
			mustHave(t, openAt(t, dir), data)
		})
	}
}
