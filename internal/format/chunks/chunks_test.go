package chunks

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/satchel/satchel/internal/format/release"
)

func tableOf(pieces ...string) (t Table) {
	for _, p := range pieces {
		t.Add(len(p), 2*len(p), release.Sum([]byte(p)))
	}
	return t
}

func TestATableFindsChunksByOffsetAndByContent(t *testing.T) {
	table, err := ParseTable(tableOf("one", "two", "three").Encode())
	if err != nil {
		t.Fatal(err)
	}
	if got, want := table.At(2), (Chunk{Span{6, 5}, Span{12, 10}, release.Sum([]byte("three"))}); got != want {
		t.Errorf("got %v, want %v", got, want)
	}
	for offset, want := range map[int64]int{0: 0, 2: 0, 3: 1, 10: 2, 11: 3} {
		if got := table.Find(offset); got != want {
			t.Errorf("offset %d is in chunk %d, want %d", offset, got, want)
		}
	}
	if got := table.Match(tableOf("three", "one")); !slices.Equal(got, []int{1, -1, 0}) {
		t.Errorf("the matches are %v", got)
	}
}

func TestMalformedTablesAreRefused(t *testing.T) {
	good := tableOf("one").Encode()
	for name, data := range map[string][]byte{
		"no magic": good[8:], "cut": good[:20], "empty chunk": tableOf("").Encode(), "huge chunk": tableOf(strings.Repeat("x", MaxSize+1)).Encode(),
	} {
		if _, err := ParseTable(data); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzParseTable(f *testing.F) {
	f.Add(tableOf("one", "two", "three").Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		table, err := ParseTable(data)
		if err != nil {
			return
		}
		var again Table
		for i := range table.Len() {
			c := table.At(i)
			again.Add(int(c.Size), int(c.Stored.Size), c.SHA256)
			if table.Find(c.Offset) != i || table.Find(c.End()-1) != i {
				t.Fatalf("chunk %d is not found at %v", i, c.Span)
			}
		}
		if !bytes.Equal(again.Encode(), data) {
			t.Fatal("the table does not encode as it was read")
		}
	})
}

const oldText = "the quick brown fox jumps over the lazy dog"

func frameOf(t testing.TB, dictionary, content string) []byte {
	e, err := zstd.NewWriter(nil, zstd.WithEncoderDictRaw(0, []byte(dictionary)), zstd.WithEncoderConcurrency(1))
	if err != nil {
		t.Fatal(err)
	}
	return e.EncodeAll([]byte(content), nil)
}

func deltaOf(source []Span, frame []byte) []byte {
	return AppendStep([]byte(DeltaMagic), source, frame)
}

func goodDelta(t testing.TB) []byte {
	return AppendStep(deltaOf([]Span{{40, 3}, {3, 1}}, nil), []Span{{4, 21}}, frameOf(t, oldText[4:25], "quick brown fox jumps!"))
}

func apply(delta []byte) ([]byte, error) {
	r, err := ApplyDelta(bytes.NewReader(delta), strings.NewReader(oldText))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, 4*MaxStepResult))
}

func TestADeltaCopiesAndDecodes(t *testing.T) {
	if got, err := apply(goodDelta(t)); err != nil || string(got) != "dog quick brown fox jumps!" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestMalformedDeltasAreRefused(t *testing.T) {
	good := goodDelta(t)
	for name, delta := range map[string][]byte{
		"no magic": good[8:], "cut in a frame": good[:len(good)-1], "cut in a span": good[:10], "empty step": deltaOf(nil, nil),
		"past the end": deltaOf([]Span{{40, 4}}, nil), "negative offset": deltaOf([]Span{{-1, 1}}, nil),
		"huge source": deltaOf([]Span{{0, 1 << 40}}, nil), "not zstd": deltaOf(nil, []byte("text")),
		"huge result": deltaOf(nil, frameOf(t, oldText, strings.Repeat("x", MaxStepResult+1))),
	} {
		if _, err := apply(delta); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func FuzzApplyDelta(f *testing.F) {
	f.Add(goodDelta(f))
	f.Fuzz(func(t *testing.T, delta []byte) {
		if _, err := apply(delta); err != nil && !errors.Is(err, ErrMalformed) {
			t.Fatal(err)
		}
	})
}
