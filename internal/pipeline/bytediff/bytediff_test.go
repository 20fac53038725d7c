package bytediff

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/satchel/satchel/internal/testing/sample"
)

func TestAPatchGivesTheTargetAfterAnyEdits(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(0, 3000).Draw(t, "size")
		old := []byte(rapid.SampledFrom([]string{sample.Noise(1, size), sample.Text(2, size), string(make([]byte, size))}).Draw(t, "old"))
		var target []byte
		for range rapid.IntRange(0, 8).Draw(t, "parts") {
			from := rapid.IntRange(0, len(old)).Draw(t, "from")
			part := slices.Clone(old[from:rapid.IntRange(from, len(old)).Draw(t, "to")])
			for i, step := 0, rapid.IntRange(1, 400).Draw(t, "step"); i < len(part); i += step {
				part[i]++
			}
			target = slices.Concat(target, part, rapid.SliceOf(rapid.Byte()).Draw(t, "new"))
		}
		if got, err := Apply(old, Make(old, target), len(target)); err != nil || !bytes.Equal(got, target) {
			t.Fatalf("got %d bytes of %d: %v", len(got), len(target), err)
		}
	})
}

func TestScatteredChangesCostTwoBytesEach(t *testing.T) {
	const size, changes = 1 << 20, 1 << 20 / 32
	old := []byte(sample.Noise(1, size))
	target := slices.Concat(old[size/2:], []byte("a new line"), old[:size/2])
	for i := range changes {
		target[32*i] += 10
	}
	if patch := Make(old, target); len(patch) > 2*changes+100 {
		t.Errorf("the patch has %d bytes", len(patch))
	}
}

func TestMovedAddressesCostNothingEach(t *testing.T) {
	program := func(distance int) (b []byte) {
		for i := range 10_000 {
			address := 100_000 + i*7919%1_000_000
			if address > 300_000 {
				address += distance
			}
			b = binary.AppendUvarint(append(fmt.Appendf(b, "code %d", i), opConst), uint64(address))
			b = binary.LittleEndian.AppendUint64(fmt.Appendf(b, "data %d", i), uint64(address))
		}
		return b
	}
	old, target := program(0), program(-200)
	patch := Make(old, target)
	if got, err := Apply(old, patch, len(target)); err != nil || !bytes.Equal(got, target) || len(patch) > 500 {
		t.Errorf("the patch has %d bytes: %v", len(patch), err)
	}
}

func FuzzApply(f *testing.F) {
	old, target := []byte(sample.Text(1, 300)), []byte("new"+sample.Text(1, 200)+"er")
	patch := Make(old, target)
	for n := range patch {
		f.Add(patch[:n])
		f.Add(slices.Concat(patch[:n], []byte{0xff}, patch[n:]))
	}
	f.Fuzz(func(t *testing.T, patch []byte) {
		if got, err := Apply(old, patch, len(target)); len(got) != len(target) && !errors.Is(err, ErrDamaged) {
			t.Errorf("got %d bytes: %v", len(got), err)
		}
	})
}
