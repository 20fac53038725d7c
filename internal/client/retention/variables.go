package retention

import (
	"encoding/json"
	"maps"
	"slices"
)

// variableSets holds each distinct set of variables, such as {language: de}, with which the
// path of a cached object was filled in. The key is the set's JSON.
type variableSets map[string]map[string]string

func (f variableSets) add(when map[string]string) {
	if f != nil && len(when) > 0 {
		key, _ := json.Marshal(when) // strings always encode
		f[string(key)] = when
	}
}

// ReloadPathVariables makes the next PathVariables read the store, to which another tab may have added.
func (c *Cache) ReloadPathVariables() {
	c.deleteMu.Lock()
	defer c.deleteMu.Unlock()
	c.variables = nil
}

// PathVariables returns each set of values that has filled the path of a cached object. Only the
// first call reads the store. The caller must not change them.
func (c *Cache) PathVariables() ([]map[string]string, error) {
	c.deleteMu.Lock()
	defer c.deleteMu.Unlock()
	if c.variables == nil {
		ids, err := c.Aliases()
		if err != nil {
			return nil, err
		}
		c.variables = variableSets{}
		for _, id := range ids {
			alias, _ := c.Alias(id)
			c.variables.add(alias.When)
		}
	}
	var all []map[string]string
	for _, key := range slices.Sorted(maps.Keys(c.variables)) {
		all = append(all, c.variables[key])
	}
	return all, nil
}
