package indexes

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/format/release"
)

// records writes one index URL's state into the cache.
type records struct {
	cache  *retention.Cache
	keeper Keeper
	owner  string // stands for the index URL in the names of records

	mu    sync.Mutex // orders the writes, and guards saved and each content's stored forms
	saved []byte     // the state record as last read or written
}

// Sync makes the indexes, and everything stored so far, durable. It waits for the disk.
func (s *Set) Sync() error { return errors.Join(s.save(), s.cache.Sync()) }

// save writes whatever of the set's state the cache lacks.
func (s *Set) save() error {
	if p := s.Profile(); p.User != "" && s.updatable {
		s.remote.playerID(p) // the next rollout may begin before the next login
	}
	s.records.mu.Lock()
	err := s.records.write(s.copyOfState())
	s.records.mu.Unlock()
	if err != nil {
		err = fmt.Errorf("save the index: %w", err)
	}
	return err
}

func (s *Set) saveOrLog() {
	if err := s.save(); err != nil {
		s.log.Warn("the index could not be saved", "error", err)
	}
}

// saveEveryMinute repairs damage, for the sake of a game that never gets to Close.
func (s *Set) saveEveryMinute() {
	for workers.Sleep(s.group.Context(), time.Minute, nil) {
		s.saveOrLog()
	}
}

// write stores the indexes, then pins them, then names them in the state record. It never saves
// a development server's index, which could otherwise displace a real one. The lock is held.
func (rs *records) write(st state) error {
	if st.current.isDev() {
		return nil
	}
	stored := storedState{Accepted: st.accepted}
	slots := []**storedIndex{&stored.Current, &stored.Pending, &stored.Previous, &stored.Baked}
	for i, r := range st.revisions() {
		if r == nil {
			continue
		}
		// The quota could evict the objects before they are pinned.
		defer rs.cache.HoldAfterDeletions(cache.Digest(r.origin.Text), r.compiled)()
		releaseCompiled, err := rs.storeObjects(r)
		defer releaseCompiled()
		if err != nil {
			return err
		}
		*slots[i] = &storedIndex{r.origin, release.Digest(r.compiled)}
	}
	record, err := json.Marshal(stored)
	if err != nil || len(stored.objects()) == 0 {
		return err
	}

	// The record is compared with the one in the cache, which damage may have taken since.
	_, old := readState(rs.cache, statePrefix+rs.owner)
	unchanged := bytes.Equal(record, old)
	if !unchanged && old != nil && bytes.Equal(record, rs.saved) {
		return nil // this set has nothing new, and another loader has written since
	}
	if !unchanged {
		if err := rs.cache.SetRecord(statePrefix+rs.owner, record); err != nil {
			return err
		}
	}
	rs.saved = record
	return rs.keeper.Saved(stored.objects())
}

// storeObjects puts an index's text and compiled form into the cache, if they are not there.
// It holds a new compiled form until done is called.
func (rs *records) storeObjects(r *revision) (done func(), _ error) {
	done = func() {}
	if text := cache.Digest(r.origin.Text); r.text != nil && !rs.cache.Has(text) {
		if _, err := rs.cache.Put(r.text, text); err != nil {
			return done, err
		}
	}
	if r.isLoaded() && !rs.cache.Has(r.compiled) {
		compiled, err := r.Index.Compiled()
		if err != nil {
			return done, nil //nolint:nilerr // it is damaged, and finishLoading replaces it
		}
		digest := cache.Digest(sum(compiled))
		done = rs.cache.HoldAfterDeletions(digest)
		if _, err := rs.cache.Put(compiled, digest); err != nil {
			return done, err
		}
		r.compiled = digest
	}
	r.text = nil
	return done, nil
}

// verify reads a revision's compiled form to its end. If it is damaged, the cache forgets
// it, and the next write stores it again.
func (rs *records) verify(r *revision) {
	if r == nil {
		return
	}
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if o, err := rs.cache.Open(r.compiled); err == nil {
		_, _ = io.Copy(io.Discard, io.NewSectionReader(o, 0, o.Size()))
		_ = o.Close() // only read
	}
}
