package retention

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/satchel/satchel/cache"
)

// vitals remembers the records that no download could bring back: what is kept, and
// what is pinned. Memory has the last word on them, so neither damage nor a full disk
// can change them under a running loader.
type vitals struct {
	mu     sync.Mutex
	values map[string][]byte // empty for a record that does not exist
	spares string            // a folder, or ""
}

// In a browser other tabs write to the store too, so memory would go stale.
const storeIsShared = runtime.GOOS == "js"

func (v *vitals) remember(name string, value []byte) {
	if v.values == nil {
		v.values = map[string][]byte{}
	}
	if !storeIsShared {
		v.values[name] = value
	}
}

// Vital returns a vital record, which is empty if there is none. The caller must not change it.
func (s *Stock) Vital(name string) ([]byte, error) {
	s.vitals.mu.Lock()
	defer s.vitals.mu.Unlock()
	if value, ok := s.vitals.values[name]; ok {
		return value, nil
	}
	value, err := s.Record(name)
	if err != nil && !errors.Is(err, cache.ErrMissing) {
		return nil, err
	}
	if err != nil {
		value = s.vitals.readSpare(name)
	}
	s.vitals.remember(name, value)
	return value, nil
}

// SetVital replaces a vital record. If the store refuses it, it holds all the same
// for this run, and [Stock.Mend] tries again.
func (s *Stock) SetVital(name string, value []byte) error {
	s.vitals.mu.Lock()
	defer s.vitals.mu.Unlock()
	s.vitals.remember(name, value)
	s.vitals.writeSpare(name, value)
	return s.SetRecord(name, value)
}

// listWithVitals is ListRecords, with the vital records that the store has lost.
func (s *Stock) listWithVitals(prefix string) ([]string, error) {
	s.vitals.mu.Lock()
	defer s.vitals.mu.Unlock()
	names, err := s.ListRecords(prefix)
	for name := range s.vitals.values {
		if strings.HasPrefix(name, prefix) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// Mend writes the vital records that the store has lost or refused.
func (s *Stock) Mend() (err error) {
	s.vitals.mu.Lock()
	defer s.vitals.mu.Unlock()
	for name, value := range s.vitals.values {
		s.vitals.writeSpare(name, value)
		if stored, _ := s.Record(name); !bytes.Equal(stored, value) { // an unreadable one differs
			err = errors.Join(err, s.SetRecord(name, value))
		}
	}
	return err
}
