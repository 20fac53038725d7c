package retention

import (
	"encoding/json"
	"maps"
	"slices"
)

// fills is the distinct sets of values that have filled the paths of aliases, by their
// JSON. It is guarded by Stock.tidy, and is nil until it is needed.
type fills map[string]map[string]string

func (f fills) add(when map[string]string) {
	if f != nil && len(when) > 0 {
		key, _ := json.Marshal(when) // strings always encode
		f[string(key)] = when
	}
}

// ForgetFills makes the next Fills read the store, to which another tab may have added.
func (s *Stock) ForgetFills() {
	s.tidy.Lock()
	defer s.tidy.Unlock()
	s.fills = nil
}

// Fills returns each set of values that has filled the path of a cached object. Only the
// first call reads the store. The caller must not change them.
func (s *Stock) Fills() ([]map[string]string, error) {
	s.tidy.Lock()
	defer s.tidy.Unlock()
	if s.fills == nil {
		ids, err := s.Aliases()
		if err != nil {
			return nil, err
		}
		s.fills = fills{}
		for _, id := range ids {
			alias, _ := s.Alias(id)
			s.fills.add(alias.When)
		}
	}
	var all []map[string]string
	for _, key := range slices.Sorted(maps.Keys(s.fills)) {
		all = append(all, s.fills[key])
	}
	return all, nil
}
