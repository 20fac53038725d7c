package blocksum

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
)

type buffer struct {
	data  []byte
	reads int
}

func (b *buffer) ReadAt(p []byte, off int64) (int, error) {
	b.reads++
	return bytes.NewReader(b.data).ReadAt(p, off)
}

func (b *buffer) WriteAt(p []byte, off int64) (int, error) {
	b.data = append(b.data, make([]byte, max(int(off)+len(p)-len(b.data), 0))...)
	return copy(b.data[off:], p), nil
}

func summed(t testing.TB) (content, sidecar *buffer, h Header) {
	content, sidecar = &buffer{data: make([]byte, 2*BlockSize+100)}, &buffer{}
	_, _ = rand.NewChaCha8([32]byte{}).Read(content.data)
	w, err := NewWriter(sidecar, "note")
	for piece := range slices.Chunk(content.data, 50_000) {
		if err == nil {
			_, err = w.Write(piece)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return content, sidecar, w.Header()
}

func TestTinyReadsFetchEachBlockOnce(t *testing.T) {
	content, sidecar, h := summed(t)
	r := NewReader(content, sidecar, h)
	for off := int64(0); off+10 <= h.Size; off += 10 {
		var p [10]byte
		if _, err := r.ReadAt(p[:], off); err != nil || !bytes.Equal(p[:], content.data[off:off+10]) {
			t.Fatalf("at %d: %v", off, err)
		}
	}
	if content.reads != 3 {
		t.Errorf("%d reads for 3 blocks", content.reads)
	}
}

func TestShortContentIsDamageAndNotTheEnd(t *testing.T) {
	content, sidecar, h := summed(t)
	content.data = content.data[:BlockSize]
	_, err := NewReader(content, sidecar, h).ReadAt(make([]byte, 10), BlockSize)
	if !errors.Is(err, ErrDamaged) || errors.Is(err, io.EOF) {
		t.Errorf("ReadAt: %v", err)
	}
}

func TestSlotsDoNotPassUnderAnotherHeader(t *testing.T) {
	content, sidecar, _ := summed(t)
	if _, err := NewWriter(sidecar, "else"); err != nil {
		t.Fatal(err)
	}
	if w, err := Resume(content, sidecar, func([]byte) {}); err != nil || w.Header().Size != 0 {
		t.Errorf("Resume kept bytes, or failed: %v", err)
	}
}

func FuzzSidecar(f *testing.F) {
	content, sidecar, h := summed(f)
	f.Add(sidecar.data, uint32(0))
	f.Add(sidecar.data[:80], uint32(BlockSize))
	f.Fuzz(func(t *testing.T, sums []byte, flip uint32) {
		damaged := &buffer{data: bytes.Clone(content.data)}
		damaged.data[flip%uint32(len(damaged.data))] ^= 1
		var kept []byte
		_, _ = Resume(damaged, &buffer{data: sums}, func(p []byte) { kept = append(kept, p...) })
		p := make([]byte, h.Size)
		n, _ := NewReader(damaged, &buffer{data: sums}, h).ReadAt(p, 0)
		if !bytes.HasPrefix(content.data, kept) || !bytes.HasPrefix(content.data, p[:n]) {
			t.Error("a wrong byte passed")
		}
	})
}
