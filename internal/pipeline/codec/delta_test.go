package codec

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/satchel/satchel/internal/format/chunks"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/testing/sample"
)

func tableOf(t *testing.T, data string) chunks.Table {
	t.Helper()
	table, err := Cut(iotest.HalfReader(strings.NewReader(data)), int64(len(data)), nil)
	sample.Must(t, err)
	return table
}

// Players hold tables that earlier builds made, so the places where chunks end are for good.
func TestChunksEndWhereTheyAlwaysHave(t *testing.T) {
	const want = "f17c4fd77bcb6333c346faaaac1b2cd0cd1acc0286dc9e1eb8ab65493a988787"
	if got := release.Sum(tableOf(t, sample.Noise(1, 3<<20)).Encode()).String(); got != want {
		t.Errorf("the table has the digest %s, want %s", got, want)
	}
}

func TestAnInsertionChangesOnlyTheChunksAroundIt(t *testing.T) {
	old := sample.Noise(1, 3<<20)
	changed := 0
	for _, match := range tableOf(t, old[:1<<20]+"new"+old[1<<20:]).Match(tableOf(t, old)) {
		if match < 0 {
			changed++
		}
	}
	if changed < 1 || changed > 2 {
		t.Errorf("%d chunks changed", changed)
	}
}

func TestADeltaCostsAboutWhatIsNew(t *testing.T) {
	old := sample.Noise(1, 5<<20)
	var shuffled strings.Builder // in pieces smaller than any chunk, as the entries of an archive are
	for i := range 50 {
		shuffled.WriteString(old[i*37%50*100_000:][:10_000])
	}
	for name, c := range map[string]struct {
		old, next string
		limit     int64
	}{
		"insertion":  {old, old[:1<<20] + sample.Noise(2, 100) + old[1<<20:], 400},
		"removal":    {old, old[:1<<20] + old[2<<20:], 300},
		"swap":       {old, old[3<<20:] + old[:3<<20], 400},
		"shuffled":   {old, shuffled.String(), 5000},
		"growth":     {old[:1<<20], old[:3<<20], 2<<20 + 1000},
		"from empty": {"", sample.Text(1, 100_000), 50_000},
		"zeros":      {strings.Repeat("\x00", 5<<20), strings.Repeat("\x00", 6<<20+1), 400},
	} {
		var delta bytes.Buffer
		from := io.NewSectionReader(strings.NewReader(c.old), 0, int64(len(c.old)))
		if err := Delta(&delta, from, strings.NewReader(c.next), c.limit); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		r, err := chunks.ApplyDelta(&delta, from)
		sample.Must(t, err)
		if got, err := io.ReadAll(r); err != nil || string(got) != c.next {
			t.Errorf("%s: the delta gives %d other bytes, %v", name, len(got), err)
		}
	}
}

func TestUnrelatedContentGetsNoDelta(t *testing.T) {
	from := io.NewSectionReader(strings.NewReader(sample.Noise(1, 90_000)), 0, 90_000)
	if err := Delta(io.Discard, from, strings.NewReader(sample.Noise(2, 90_000)), PatchLimit(90_000)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}
