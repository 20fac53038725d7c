package codec

import (
	"bytes"
	"strings"
	"testing"

	"github.com/satchel/satchel/internal/testing/sample"
)

func TestCompressionMustSaveATenth(t *testing.T) {
	for zeros, want := range map[int]bool{0: false, 800: false, 1300: true} {
		data := sample.Noise(1, 10_000-zeros) + strings.Repeat("\x00", zeros)
		if got := Compress([]byte(data)) != nil; got != want {
			t.Errorf("%d zeros in 10000 bytes: compressed is %v", zeros, got)
		}
	}
}

func TestOutputDoesNotDependOnEarlierCalls(t *testing.T) {
	for _, size := range []int{2000, 200_000} {
		data := []byte(sample.Text(1, size))
		first := Compress(data)
		for seed := range 4 {
			Compress([]byte(sample.Text(seed, size+seed)))
			if !bytes.Equal(Compress(data), first) {
				t.Fatalf("%d bytes compress differently after other work", size)
			}
		}
	}
}

func TestAPatchReachesAcrossAFileLargerThanTheWindow(t *testing.T) {
	from := []byte(sample.Noise(1, MaxInMemory+1<<20))
	to := append([]byte("a new start"), from...)
	patch, err := Patch(from, to, PatchLimit(int64(len(to))))
	if err != nil || patch == nil || len(patch) > len(to)/100 {
		t.Fatalf("got a patch of %d bytes, %v", len(patch), err)
	}
}

func TestUnrelatedContentGetsNoPatch(t *testing.T) {
	if patch, err := Patch([]byte(sample.Noise(1, 9000)), []byte(sample.Noise(2, 9000)), PatchLimit(9000)); patch != nil || err != nil {
		t.Errorf("got %d bytes, %v", len(patch), err)
	}
}
