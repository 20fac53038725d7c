package retention

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/internal/base/atomicfile"
)

// Everything in a cache can be downloaded or worked out again, except the lists of what is kept.
// So each has a backup, in a file outside the catalogue.

// backupDir returns where a store in that folder has its backups, or "" if it has none.
func backupDir(dir string) string {
	abs, err := filepath.Abs(dir)
	if dir == "" || err != nil || runtime.GOOS == "js" {
		return ""
	}
	return filepath.Join(abs, "satchel-cache", "kept-1")
}

func withChecksum(value []byte) []byte {
	return binary.LittleEndian.AppendUint64(bytes.Clone(value), xxhash.Sum64(value))
}

// ReadBackup returns nil if there is no intact one.
func (c *Cache) ReadBackup(name string) []byte {
	if c.backupDir == "" {
		return nil
	}
	var data []byte
	_ = atomicfile.Retry(func() (err error) { // another process may be replacing it
		data, err = os.ReadFile(filepath.Join(c.backupDir, name))
		return err
	})
	if value := data[:max(0, len(data)-8)]; bytes.Equal(data, withChecksum(value)) {
		return value
	}
	return nil
}

// WriteBackup brings a backup up to date. If it cannot, it leaves none rather than an old one.
func (c *Cache) WriteBackup(name string, value []byte) {
	path := filepath.Join(c.backupDir, name)
	if c.backupDir == "" || bytes.Equal(c.ReadBackup(name), value) {
		return
	}
	// Several processes may write it at once.
	err := atomicfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(withChecksum(value))
		return err
	})
	if err != nil {
		_ = removeBackup(path)
	}
}

// removeBackup gives another process that is reading the file time to finish, as Windows requires.
func removeBackup(path string) error {
	return atomicfile.Retry(func() error { return os.RemoveAll(path) })
}

// DeleteBackups deletes them all.
func (c *Cache) DeleteBackups() (err error) {
	if c.backupDir == "" {
		return nil
	}
	atomicfile.RemoveAbandoned(c.backupDir)
	entries, _ := os.ReadDir(c.backupDir) // without the folder, there are none
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), atomicfile.TempPrefix) { // another process may be writing that one
			err = errors.Join(err, removeBackup(filepath.Join(c.backupDir, e.Name())))
		}
	}
	return err
}
