//go:build !js

package catalog

import (
	"bytes"
	"cmp"
	"errors"
	"slices"

	"github.com/cespare/xxhash/v2"
	bolt "go.etcd.io/bbolt"

	"github.com/satchel/satchel/internal/store/boltpage"
)

// A plan is a transaction, worked out against a snapshot before bbolt is asked
// to do anything.
type plan struct {
	view  *snapshot
	state state
	edits [bucketCount][]edit
}

type edit struct {
	key, value []byte // a nil value deletes
}

func (p *plan) edit(t Table, key, value []byte) { p.edits[t] = append(p.edits[t], edit{key, value}) }

// insert adds an item under a key that has no row.
func (p *plan) insert(t Table, key []byte, item Item) {
	r, short := row{used: item.Used, size: item.Size, dataSum: xxhash.Sum64(item.Data)}, item.Data
	if len(item.Data) > maxShort {
		p.state.lastBody++
		r.body, short = p.state.lastBody, nil
		p.edit(bodies, bodyKey(r.body), item.Data)
	}
	p.edit(t, key, r.encode(t, key, short))
	p.state.rows[t]++
	p.state.lastUse = max(p.state.lastUse, item.Used)
}

func (p *plan) addChanges(changes []*change, usedByOthers func() func([32]byte) bool) error {
	// What was downloaded together is stored together, and will be read together.
	slices.SortFunc(changes, func(a, b *change) int { return cmp.Compare(a.Used, b.Used) })
	for _, ch := range changes {
		key := []byte(ch.key)
		old, short, err := p.view.row(ch.table, key)
		if err == nil && ch.deletion && (old.used > ch.Used || len(ch.ifUnused) > 0 && slices.ContainsFunc(ch.ifUnused, usedByOthers())) {
			continue
		}
		if ch.update != nil {
			var data []byte
			if err == nil {
				data, _ = p.view.data(old, short) // damaged data counts as none
			}
			ch = ch.appliedTo(data)
		}
		if err == nil {
			p.state.rows[ch.table]--
			if old.body != 0 {
				p.edit(bodies, bodyKey(old.body), nil)
			}
		} else if !errors.Is(err, ErrAbsent) {
			return err
		}
		if !ch.deletion {
			p.insert(ch.table, key, ch.Item)
		} else if err == nil {
			p.edit(ch.table, key, nil)
		}
	}
	return nil
}

func (p *plan) addUses(uses map[[32]byte]int64) error {
	for key, used := range uses {
		r, short, err := p.view.row(Objects, key[:])
		if err != nil && !errors.Is(err, ErrAbsent) {
			return err
		}
		if err == nil && used > r.used {
			r.used, p.state.lastUse = used, max(p.state.lastUse, used)
			p.edit(Objects, key[:], r.encode(Objects, key[:], short))
		}
	}
	return nil
}

// vet checks every page that apply will make bbolt read.
func (p *plan) vet() error {
	guard, err := boltpage.NewGuard(p.view.pages)
	if err != nil {
		return err
	}
	for t, edits := range p.edits {
		// Look the bucket up afresh, as bbolt will.
		bucket, err := p.view.pages.Bucket(bucketNames[t])
		if err == nil && Table(t) == states {
			err = guard.Key(bucket, stateKey, false)
		}
		for i := 0; err == nil && i < len(edits); i++ {
			err = guard.Key(bucket, edits[i].key, edits[i].value == nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) apply(tx *bolt.Tx) error {
	p.edits[states] = []edit{{stateKey, p.state.encode()}}
	for t, edits := range p.edits {
		bucket, err := tx.CreateBucketIfNotExists([]byte(bucketNames[t]))
		if err != nil {
			return err
		}
		if Table(t) == bodies {
			bucket.FillPercent = 1 // they are only appended
		}
		// bbolt splits a node only at commit, so unsorted keys would take quadratic time.
		slices.SortFunc(edits, func(a, b edit) int { return bytes.Compare(a.key, b.key) })
		for _, e := range edits {
			if e.value == nil {
				err = bucket.Delete(e.key)
			} else {
				err = bucket.Put(e.key, e.value)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
