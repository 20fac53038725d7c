// Package destinationtest is the conformance suite that every [destination.ReadWriter] passes.
package destinationtest

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
)

// Run tests an empty destination. Each call of open returns another client of it.
func Run(t *testing.T, open func() destination.ReadWriter) {
	t.Run("a file is put, listed, read and deleted", func(t *testing.T) { lifeOfAFile(t, open()) })
	t.Run("of racing swaps exactly one wins", func(t *testing.T) { racingSwaps(t, open) })
}

func lifeOfAFile(t *testing.T, s destination.ReadWriter) {
	for _, content := range []string{"", "content"} {
		f := release.Object{SHA256: release.Sum([]byte(content)), Size: int64(len(content))}.File()
		sample.Must(t, s.Put(t.Context(), f, strings.NewReader(content)))
		sample.Must(t, s.Flush(t.Context()))
		sample.Must(t, destination.CopyFile(t.Context(), io.Discard, s, f))
		if files, err := destination.Inventory(t.Context(), s); err != nil || len(files) != 1 || files[f.Path].File != f || files[f.Path].Modified.IsZero() {
			t.Errorf("the inventory is %v, %v", files, err)
		}
		if top, err := s.List(t.Context(), ""); err != nil || len(top) != 0 {
			t.Errorf("the top holds %v, %v", top, err)
		}
		sample.Must(t, s.Delete(t.Context(), f.Path))
		sample.Must(t, s.Delete(t.Context(), f.Path))
		if _, err := s.Open(t.Context(), f); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("opening a deleted file gave %v", err)
		}
	}
}

func racingSwaps(t *testing.T, open func() destination.ReadWriter) {
	var version destination.Version
	for round := range 5 {
		var winners atomic.Int32
		var winner atomic.Value
		var racers sync.WaitGroup
		for racer := range 6 {
			s, data := open(), fmt.Sprint(round, racer)
			racers.Go(func() {
				if err := s.Swap(t.Context(), "live.json", []byte(data), version); err == nil {
					winners.Add(1)
					winner.Store(data)
				} else if !errors.Is(err, destination.ErrConflict) {
					t.Error(err)
				}
			})
		}
		racers.Wait()
		data, next, err := open().Get(t.Context(), "live.json")
		if err != nil || winners.Load() != 1 || winner.Load() != string(data) {
			t.Fatalf("round %d had %d winners, and left %q, %v", round, winners.Load(), data, err)
		}
		version = next
	}
}
