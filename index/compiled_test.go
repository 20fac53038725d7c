package index_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/index"
)

func compile(t testing.TB, text string) []byte {
	data, err := parse(t, text).Compiled()
	if err != nil {
		t.Fatal(err)
	}
	return bytes.Clone(data)
}

// A meter counts what is read through it, and can be made to fail.
type meter struct {
	data []byte
	read int
	err  error
}

func (m *meter) ReadAt(p []byte, offset int64) (int, error) {
	if m.err != nil {
		return 0, m.err
	}
	m.read += len(p)
	return bytes.NewReader(m.data).ReadAt(p, offset)
}

func openLarge(t *testing.T) (*index.Index, *index.Resolver, *meter) {
	var text strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&text, `{"concept": "c%d", "concrete-asset": "p%[1]d"},`, i)
	}
	m := &meter{data: compile(t, "["+strings.TrimSuffix(text.String(), ",")+"]")}
	x, err := index.OpenCompiled(m, int64(len(m.data)))
	if err != nil {
		t.Fatal(err)
	}
	return x, resolver(t, x, index.Profile{}), m
}

func TestACompiledIndexSaysTheSame(t *testing.T) {
	for text, want := range dumps {
		data := compile(t, text)
		x, err := index.OpenCompiled(bytes.NewReader(data), int64(len(data)))
		if err != nil || dump(x) != want {
			t.Errorf("%v, for\n%s", err, text)
		}
	}
}

func TestTheFirstLookupReadsAFewPages(t *testing.T) {
	x, r, m := openLarge(t)
	if v, err := r.Resolve("c31337"); err != nil || v.Path() != "p31337" || m.read > len(m.data)/8 {
		t.Fatalf("%v, after %d of %d bytes", err, m.read, len(m.data))
	}
	if err := x.Load(); err != nil || m.read != len(m.data) {
		t.Fatalf("%v, after %d of %d bytes", err, m.read, len(m.data))
	}
	m.err = errors.New("closed")
	if v, err := r.Resolve("c49999"); err != nil || v.Path() != "p49999" {
		t.Error(err)
	}
}

func TestAFailedReadIsNotAnUnknownConcept(t *testing.T) {
	x, r, m := openLarge(t)
	m.err = errors.New("damaged")
	if _, err := r.Resolve("c31337"); !errors.Is(err, m.err) || errors.Is(err, fs.ErrNotExist) || !errors.Is(x.Load(), m.err) {
		t.Errorf("got %v", err)
	}
}

func TestAnotherCompiledVersionIsRefused(t *testing.T) {
	data := compile(t, plain)
	data[8]++
	if _, err := index.OpenCompiled(bytes.NewReader(data), int64(len(data))); err == nil || !strings.Contains(err.Error(), "version") {
		t.Errorf("got %v", err)
	}
}

// exercise calls everything, for a fuzzer to find a panic in.
func exercise(x *index.Index) {
	r, _ := x.For(index.Profile{Language: "de-CH", User: "u", Platform: "p", Time: time.Unix(1, 0)})
	x.Core()
	x.Changes(time.Time{})
	for _, b := range x.Bundles() {
		_, _ = x.Members(b.Name)
	}
	for name := range x.Concepts("") {
		e, err := r.Explain(name)
		variants, _ := r.Variants(name)
		for _, v := range variants {
			_ = fmt.Sprint(e, err, v.Delivery(), v.When(), v.Needs(), v.Path())
		}
	}
}

func FuzzCompiled(f *testing.F) {
	for _, text := range []string{plain, manifest, built(`"needs": ["a"],`, `"packs": [{"size": 4, "steps": [0]}],`)} {
		f.Add(compile(f, text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		x, err := index.OpenCompiled(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return
		}
		exercise(x)
		if again, err := x.Compiled(); err != nil || !bytes.Equal(again, data) {
			t.Errorf("the bytes changed: %v", err)
		}
	})
}

func TestACompiledIndexOfAnEarlierVersionIsRefusedSinceItMayLackLocks(t *testing.T) {
	compiled := compile(t, built("", ""))
	compiled[8] = 2
	if _, err := index.OpenCompiled(bytes.NewReader(compiled), int64(len(compiled))); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Error(err)
	}
}
