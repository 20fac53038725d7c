package retention

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/cache"
)

// books hold the pins and the aliases in memory, by object. They are read when first needed,
// which a start with no quota and no update never does.
type books struct {
	pinWrites, aliasWrites atomic.Int64 // by this process

	mu sync.Mutex // guards the fields below

	groups   map[string][]byte // by the record's name
	pins     map[ID][KeptPin + 1]int32
	pinsRead int64 // pinChanges at that time

	urls        map[cache.Digest][]ID        // those that gave the object
	variables   map[string]map[string]string // each set that has filled a path, by its JSON
	aliasesRead int64                        // the store's OutsideChanges at that time
}

// These two return numbers that change when the pins or the aliases may have.
func (c *Cache) pinChanges() int64   { return c.books.pinWrites.Load() + c.OutsideChanges() }
func (c *Cache) aliasChanges() int64 { return c.books.aliasWrites.Load() + c.OutsideChanges() }

// pinsNow brings the books up to date, and returns a lookup in them.
func (c *Cache) pinsNow() (pinOf func(cache.Digest) PinKind, _ error) {
	b := &c.books
	b.mu.Lock()
	defer b.mu.Unlock()
	if err := errors.Join(c.readPins(), c.readAliases()); err != nil {
		return nil, fmt.Errorf("read the pins: %w", err)
	}
	return b.pinOf, nil
}

func (b *books) pinOf(d cache.Digest) PinKind {
	b.mu.Lock()
	defer b.mu.Unlock()
	kind, counts := KeptPin, b.pins[ByDigest(d)]
	for kind > Unpinned && counts[kind] == 0 && !slices.ContainsFunc(b.urls[d], func(id ID) bool { return b.pins[id][kind] > 0 }) {
		kind--
	}
	return kind
}

// pinsOn counts the pins of any kind on an object.
func (b *books) pinsOn(d cache.Digest) (n int) {
	ids := append(b.urlsOf(d), ByDigest(d))
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, id := range ids {
		for _, count := range b.pins[id] {
			n += int(count)
		}
	}
	return n
}

func (b *books) urlsOf(d cache.Digest) []ID {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.urls[d])
}

// readPins reads only the groups that are new. It needs the lock.
func (c *Cache) readPins() error {
	b, changes := &c.books, c.pinChanges()
	if b.groups == nil {
		b.groups, b.pins = map[string][]byte{}, map[ID][KeptPin + 1]int32{}
	} else if b.pinsRead == changes {
		return nil
	}
	b.pinsRead = -1
	names, err := c.ListRecords(pinPrefix)
	if err != nil {
		return err
	}
	listed := setOf(names)
	for name := range b.groups {
		if !listed[name] {
			b.count(name, -1)
			delete(b.groups, name)
		}
	}
	for _, name := range names {
		if b.groups[name] != nil {
			continue
		}
		if b.groups[name], err = c.Record(name); err != nil && !errors.Is(err, cache.ErrMissing) {
			return err
		}
		b.count(name, +1)
	}
	b.pinsRead = changes
	return nil
}

func (b *books) count(group string, step int32) {
	kind := kindOfRecord(group)
	for id := range paced(decodePins(b.groups[group])) {
		counts := b.pins[id]
		counts[kind] += step
		if b.pins[id] = counts; counts == [KeptPin + 1]int32{} {
			delete(b.pins, id)
		}
	}
}

// readAliases needs the lock.
func (c *Cache) readAliases() error {
	b, changes := &c.books, c.OutsideChanges()
	if b.urls != nil && b.aliasesRead == changes {
		return nil
	}
	ids, err := c.listIDs(aliasPrefix)
	if err != nil {
		return err
	}
	b.urls, b.variables, b.aliasesRead = map[cache.Digest][]ID{}, map[string]map[string]string{}, changes
	for id := range paced(ids) {
		if a, ok := c.Alias(id); ok {
			b.addAlias(id, a)
		}
	}
	return nil
}

func (b *books) addAlias(id ID, a Alias) {
	b.urls[a.Digest] = append(b.urls[a.Digest], id)
	if len(a.When) > 0 {
		key, _ := json.Marshal(a.When) // strings always encode
		b.variables[string(key)] = a.When
	}
}

// PathVariables returns each set of values, such as {language: de}, that has filled the path of
// a cached object. The caller must not change them.
func (c *Cache) PathVariables() (all []map[string]string, _ error) {
	b := &c.books
	b.mu.Lock()
	defer b.mu.Unlock()
	err := c.readAliases()
	for _, key := range slices.Sorted(maps.Keys(b.variables)) {
		all = append(all, b.variables[key])
	}
	return all, err
}
