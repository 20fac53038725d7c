package retention

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/internal/base/atomicfile"
)

// KeptPrefix starts the names of the records that say what is kept. Everything else in
// a cache can be downloaded or worked out again, so only these have a backup,
// in a file outside the catalogue. A backup is read only if its record is lost.
const KeptPrefix = "v1/kept/"

// backupDir returns where a store in that folder has its backups, or "" if it has none.
func backupDir(dir string) string {
	abs, err := filepath.Abs(dir)
	if dir == "" || err != nil || otherTabsWrite {
		return ""
	}
	return filepath.Join(abs, "satchel-cache", "kept-1")
}

// backupPath returns "" for a record that has no backup. The rest of the name is a hash.
func (m *mirror) backupPath(name string) string {
	if owner, ok := strings.CutPrefix(name, KeptPrefix); ok && m.backupDir != "" {
		return filepath.Join(m.backupDir, owner)
	}
	return ""
}

func withChecksum(value []byte) []byte {
	return binary.LittleEndian.AppendUint64(bytes.Clone(value), xxhash.Sum64(value))
}

// readBackup returns nil if there is no intact one.
func (m *mirror) readBackup(name string) []byte {
	var data []byte
	_ = atomicfile.Retry(func() (err error) { // another process may be replacing it
		data, err = os.ReadFile(m.backupPath(name))
		return err
	})
	if value := data[:max(0, len(data)-8)]; bytes.Equal(data, withChecksum(value)) {
		return value
	}
	return nil
}

// writeBackup brings a backup up to date. If it cannot, it leaves none rather than an old one.
func (m *mirror) writeBackup(name string, value []byte) {
	path := m.backupPath(name)
	if path == "" || bytes.Equal(m.readBackup(name), value) {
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

// deleteBackups deletes them all, if prefix is that of their records.
func (m *mirror) deleteBackups(prefix string) (err error) {
	if prefix != KeptPrefix || m.backupDir == "" {
		return nil
	}
	atomicfile.RemoveAbandoned(m.backupDir)
	entries, _ := os.ReadDir(m.backupDir) // without the folder, there are none
	for _, e := range entries {
		if !strings.HasPrefix(e.Name(), atomicfile.TempPrefix) { // another process may be writing that one
			err = errors.Join(err, removeBackup(filepath.Join(m.backupDir, e.Name())))
		}
	}
	return err
}
