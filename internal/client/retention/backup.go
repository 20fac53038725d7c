package retention

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// KeptPrefix starts the names of the records that say what is kept. Everything else in
// a cache can be downloaded or worked out again, so these alone have a spare copy,
// outside the catalogue. The record counts whenever it is there.
const KeptPrefix = "v1/kept/"

// UseFolder tells the stock which folder its store was opened on.
func (s *Stock) UseFolder(dir string) {
	if dir, err := filepath.Abs(dir); err == nil && !storeIsShared {
		s.vitals.mu.Lock()
		defer s.vitals.mu.Unlock()
		s.vitals.spares = filepath.Join(dir, "satchel-cache", "kept-1")
	}
}

// sparePath returns "" for a record that has no spare. The rest of the name is a hash.
func (v *vitals) sparePath(name string) string {
	if owner, ok := strings.CutPrefix(name, KeptPrefix); ok && v.spares != "" {
		return filepath.Join(v.spares, owner)
	}
	return ""
}

func sealed(value []byte) []byte {
	return binary.LittleEndian.AppendUint64(bytes.Clone(value), xxhash.Sum64(value))
}

// readSpare returns nil if there is no intact one.
func (v *vitals) readSpare(name string) []byte {
	data, _ := os.ReadFile(v.sparePath(name))
	if value := data[:max(0, len(data)-8)]; bytes.Equal(data, sealed(value)) {
		return value
	}
	return nil
}

// writeSpare brings a spare up to date. If it cannot, it leaves none rather than an old one.
func (v *vitals) writeSpare(name string, value []byte) {
	path := v.sparePath(name)
	if path == "" || bytes.Equal(v.readSpare(name), value) {
		return
	}
	_ = os.MkdirAll(v.spares, 0o755) // Create reports it
	f, err := os.Create(path)
	if err == nil {
		_, err = f.Write(sealed(value))
		err = errors.Join(err, f.Sync(), f.Close())
	}
	if err != nil {
		_ = os.Remove(path)
	}
}

// deleteSpares deletes them all, if prefix is that of their records.
func (v *vitals) deleteSpares(prefix string) error {
	if prefix != KeptPrefix || v.spares == "" {
		return nil
	}
	return os.RemoveAll(v.spares)
}
