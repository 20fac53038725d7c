//go:build !js

package catalog

import (
	"bytes"
	"fmt"
	"os"
	"testing"

	"github.com/satchel/satchel/internal/store/boltpage"
	"github.com/satchel/satchel/internal/store/diskfs"
)

type noOwner struct{}

func (noOwner) Prepare() error { return nil }
func (noOwner) Exists()        {}
func (noOwner) Damaged(error)  {}

func (noOwner) UsedByOthers() func([32]byte) bool { return func([32]byte) bool { return false } }

func FuzzRow(f *testing.F) {
	f.Add([]byte("key"), row{1, 2, 3, 4}.encode(Records, []byte("key"), []byte("data")))
	f.Fuzz(func(t *testing.T, key, value []byte) {
		r, ok := decodeRow(Records, key, value)
		if !ok {
			return
		}
		if !bytes.Equal(r.encode(Records, key, value[rowSize:]), value) {
			t.Error("the row does not encode to what it was decoded from")
		}
		if _, ok := decodeRow(Records, append(key, 0), value); ok {
			t.Error("the row passes under another key")
		}
	})
}

// FuzzPages patches a real file. It reads without [boltpage.Protect], so an
// unchecked offset fails it.
func FuzzPages(f *testing.F) {
	valueOf := func(key string) []byte { return bytes.Repeat([]byte(key), 20*len(key)) }
	c, err := Open(diskfs.OS{}, f.TempDir(), noOwner{}, Options{})
	if err != nil {
		f.Fatal(err)
	}
	for i := range 150 {
		if err := c.Put(Records, fmt.Sprint(i), 0, valueOf(fmt.Sprint(i))); err != nil {
			f.Fatal(err)
		}
	}
	if err := c.Close(); err != nil {
		f.Fatal(err)
	}
	file, err := os.ReadFile(c.name(1, fileSuffix))
	if err != nil {
		f.Fatal(err)
	}
	meta, _ := boltpage.ReadMeta(file)
	for page := range uint8(meta.Pages) {
		f.Add(page, uint16(10), []byte{0xff, 0xff})
		f.Add(page, uint16(24), []byte{page})
	}
	f.Fuzz(func(t *testing.T, page uint8, off uint16, patch []byte) {
		s := &snapshot{mapping: bytes.Clone(file)}
		copy(s.mapping[uint64(page)%meta.Pages*boltpage.PageSize+uint64(off%boltpage.PageSize):], patch)
		_ = s.parse()
		for i := range 150 {
			key := fmt.Sprint(i)
			if r, short, err := s.row(Records, []byte(key)); err == nil {
				if data, err := s.data(r, short); err == nil && !bytes.Equal(data, valueOf(key)) {
					t.Errorf("wrong data for %s", key)
				}
			}
		}
		_ = s.walk(Records, "", func(string, row, []byte) {})
		p := &plan{view: s}
		p.edit(Records, []byte("77"), nil)
		_ = p.vet()
	})
}
