package embedded_test

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"testing"
	"testing/fstest"

	"github.com/satchel/satchel/internal/client/embedded"
)

func open(t *testing.T, fsys fs.FS) *embedded.Files {
	t.Helper()
	f, err := embedded.Open(fsys, "game.json")
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestTheIndexIsFoundAtTheTopOrInTheOnlyFolder(t *testing.T) {
	for _, name := range []string{"index.json", "manifest.json", "game.json", "assets/baked/index.json"} {
		f := open(t, fstest.MapFS{name: {Data: []byte("[]")}})
		text, err := f.ReadIndex()
		digest, digestErr := f.IndexDigest()
		if err := errors.Join(err, digestErr); err != nil || string(text) != "[]" || digest != sha256.Sum256(text) {
			t.Errorf("%s: %q, %v, %v", name, text, digest, err)
		}
	}
	if _, err := embedded.Open(fstest.MapFS{"a/index.json": {}, "b/index.json": {}}, ""); err == nil {
		t.Error("one of two folders was chosen")
	}
}

func TestAFileIsFoundByItsNameInEitherUnicodeFormOrByItsContent(t *testing.T) {
	f := open(t, fstest.MapFS{"index.json": {}, "d/cafe\u0301": {Data: []byte("one")}, "d/other": {Data: []byte("two")}})
	want := embedded.File{Name: "d/cafe\u0301", Size: 3}
	if got, _ := f.ByName("/d/caf\u00e9"); got != want {
		t.Errorf("by name: %v", got)
	}
	for _, size := range []int64{3, -1} {
		if got, _ := f.ByDigest(sha256.Sum256([]byte("one")), size); got != want {
			t.Errorf("by digest, with size %d: %v", size, got)
		}
	}
	_, folder := f.ByName("d")
	_, sameSize := f.ByDigest(sha256.Sum256([]byte("six")), 3)
	_, inNil := (*embedded.Files)(nil).ByName("index.json")
	if folder || sameSize || inNil {
		t.Errorf("found a folder: %v; other content: %v; a file in nil: %v", folder, sameSize, inNil)
	}
}

// streamFS has files that can only be read in order, as those in a zip are.
type streamFS struct{ files fstest.MapFS }

func (s streamFS) Open(name string) (fs.File, error) {
	f, err := s.files.Open(name)
	return struct{ fs.File }{f}, err
}

func TestAnOpenFileCanBeReadAnywhereEvenIfItsFileSystemCannotSeek(t *testing.T) {
	files := fstest.MapFS{"index.json": {}, "a": {Data: []byte("abcdef")}}
	for _, fsys := range []fs.FS{files, streamFS{files}} {
		o, err := open(t, fsys).Open(embedded.File{Name: "a", Size: 6})
		if err != nil {
			t.Fatal(err)
		}
		part := make([]byte, 2)
		_, partErr := o.ReadAt(part, 3)
		all, err := o.Bytes()
		if err := errors.Join(partErr, err, o.Close()); err != nil || string(part) != "de" || string(all) != "abcdef" {
			t.Errorf("%T: %q, %q, %v", fsys, part, all, err)
		}
	}
}
