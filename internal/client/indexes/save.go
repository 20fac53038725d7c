package indexes

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/format/release"
)

// save writes whatever of the state the cache lacks. The caller holds the turn.
func (s *Set) save() error {
	st := s.copyOfState()
	if st.profile.User != "" && s.updatable {
		s.remote.playerID(st.profile) // the next rollout may begin before the next login
	}
	// A development server's index could displace a real one.
	if st.current == nil || st.current.isDev() {
		return nil
	}
	if err := s.write(st); err != nil {
		return fmt.Errorf("save the index: %w", err)
	}
	return nil
}

// write stores the indexes, and then names them in the state record.
func (s *Set) write(st state) error {
	stored := storedState{Accepted: st.accepted}
	for i, r := range st.all() {
		if r == nil {
			continue
		}
		// The quota could evict the objects before the keeper knows of them.
		defer s.cache.Hold(cache.Digest(r.origin.Text), r.compiled)()
		releaseCompiled, err := s.storeObjects(r)
		defer releaseCompiled()
		if err != nil {
			return err
		}
		x := &storedIndex{origin: r.origin, Compiled: release.Digest(r.compiled)}
		for j, p := range r.parts {
			defer s.cache.Hold(p.digest)()
			if err := s.storeText(p.text, p.digest); err != nil {
				return err
			}
			r.parts[j].text, x.Parts = nil, append(x.Parts, release.Digest(p.digest))
		}
		*stored.slots()[i] = x
	}
	record, _ := json.Marshal(stored) // plain data

	// The record is compared with the one in the cache, which damage may have taken since.
	if _, old := readState(s.cache, statePrefix+s.owner); !bytes.Equal(record, old) {
		if old != nil && bytes.Equal(record, s.saved) {
			return nil // this set has nothing new, and another loader has written since
		}
		if err := s.cache.SetRecord(statePrefix+s.owner, record); err != nil {
			return err
		}
	}
	s.saved = record
	if s.copyOfState().slots != st.slots {
		return s.save() // the keeper must not hear of a record that is behind
	}
	return s.keeper.Saved(stored.objects())
}

// storeObjects puts an index's text and compiled form into the cache, if they are not there.
// It holds a new compiled form until done is called.
func (s *Set) storeObjects(r *revision) (done func(), _ error) {
	done = func() {}
	if err := s.storeText(r.text, cache.Digest(r.origin.Text)); err != nil {
		return done, err
	}
	if r.isLoaded() && !s.cache.Has(r.compiled) {
		compiled, err := r.Index.Compiled()
		if err != nil {
			return done, err
		}
		digest := cache.Digest(sum(compiled))
		done = s.cache.Hold(digest)
		if _, err := s.cache.Put(compiled, digest); err != nil {
			return done, err
		}
		r.compiled = digest
	}
	r.text = nil
	return done, nil
}

// storeText does nothing for nil.
func (s *Set) storeText(text []byte, digest cache.Digest) (err error) {
	if text != nil && !s.cache.Has(digest) {
		_, err = s.cache.Put(text, digest)
	}
	return err
}

// verify reads a revision's compiled form to its end. If it is damaged, the cache forgets
// it, and the next write stores it again.
func (s *Set) verify(r *revision) {
	if r == nil {
		return
	}
	if o, err := s.cache.Open(r.compiled); err == nil {
		_, _ = io.Copy(io.Discard, io.NewSectionReader(o, 0, o.Size()))
		_ = o.Close() // only read
	}
}
