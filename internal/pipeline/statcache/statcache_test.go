package statcache

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/testing/sample"
)

func TestAFileReadInTheTickOfItsLastChangeIsNotRemembered(t *testing.T) {
	fine, coarse := time.Unix(1000, 123), time.Unix(1000, 0)
	for _, c := range []struct {
		changed time.Time
		after   time.Duration
		want    bool
	}{
		{fine, 10 * time.Millisecond, false}, {fine, -time.Hour, false}, {fine, time.Second, true},
		{coarse, 2 * time.Second, false}, {coarse, 3 * time.Second, true},
	} {
		var cache Cache
		stamp := Stamp{Modified: c.changed.UnixNano()}
		cache.Put("a", Entry{Stamp: stamp}, c.changed.Add(c.after))
		if _, got := cache.Get("a", stamp); got != c.want {
			t.Errorf("%+v: remembered is %v", c, got)
		}
	}
}

func TestASavedCacheIsWholeOrEmpty(t *testing.T) {
	path, want := filepath.Join(t.TempDir(), "cache"), Entry{Stamp{1, 2, 3, 4}, release.Sum(nil), "note"}
	var cache Cache
	cache.Put("a", want, time.Now())
	sample.Must(t, cache.Save(path))
	if got, _ := Load(path).Get("a", want.Stamp); got != want {
		t.Fatalf("got %v", got)
	}
	data, err := os.ReadFile(path)
	sample.Must(t, err)
	for i := range data {
		data[i] ^= 1
		for _, damaged := range [][]byte{data, data[:i]} {
			sample.Must(t, os.WriteFile(path, damaged, 0o666))
			if len(Load(path).records) != 0 {
				t.Fatalf("damage at byte %d went unnoticed", i)
			}
		}
		data[i] ^= 1
	}
}
