package indexes

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/client/embedded"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
)

// find reads the records, and takes the notes of dead runs. It reads no index, but for one that was baked by hand.
func (s *Set) find(c config, files *embedded.Files, at location) (f found, err error) {
	var stored storedState
	stored, s.saved = readState(s.cache, statePrefix+s.owner)
	f = found{slots: stored.unread(), accepted: stored.Accepted, verdicts: s.readVerdicts()}
	last := f.baked
	f.lastBaked = f.binary()
	if f.baked, err = findBaked(files, last, view.BaseOf(at.url)); err != nil {
		return f, fmt.Errorf("the baked index: %w", err)
	}
	if c.updatable() {
		f.died = s.cache.TakeDeadRuns(s.noteName(unrefreshed)) > 0
		s.endRun = s.cache.BeginRun(s.noteName(unrefreshed))
		if c.mustConfirm {
			f.failedTrials = s.cache.TakeDeadRuns(s.noteName(unconfirmed))
		}
	}
	return f, nil
}

// findBaked returns nil if there are no baked files. last is the baked index of the last run, or nil.
func findBaked(files *embedded.Files, last *revision, base view.Base) (*revision, error) {
	if files == nil {
		return nil, nil
	}
	digest, err := files.IndexDigest()
	if err != nil {
		return nil, err
	}
	x := storedIndex{origin: origin{Text: release.Digest(digest), Base: base.String()}}
	if files.Head != nil {
		if x.Head, err = files.Head.Encode(nil); err != nil {
			return nil, err
		}
	}
	if last.hasText(x.Text) {
		x.Compiled = release.Digest(last.compiled) // that saves a parse
	} else if files.Head == nil {
		return parseBaked(files, x.origin) // its author learns of a mistake from Open
	}
	return x.unread(), nil
}

func parseBaked(files *embedded.Files, o origin) (*revision, error) {
	text, err := files.ReadIndex()
	if err != nil {
		return nil, err
	}
	if sum(text) != o.Text {
		return nil, embedded.ErrChanged
	}
	return parse(text, o)
}

// openEarly opens the indexes that a state would answer from, if there is no reason to wait and their
// compiled forms are in the cache. A warm start can then answer after reading a few pages.
func (s *Set) openEarly(f *found, st state) bool {
	if st.doubt != noDoubt || st.current == nil || st.onTrial(st.opened) || st.baked != nil && st.baked == st.pending || st.aside != nil {
		return false
	}
	for _, r := range slices.Compact([]*revision{st.current, cmp.Or(st.baked, st.current)}) {
		opened, ok := r.openCompiled(s.cache)
		if !ok {
			return false
		}
		if f.replace(r, opened); r == st.current && slices.ContainsFunc(opened.Locks(), release.Lock.IsOpen) {
			return false // its part is read first
		}
	}
	return true
}

// replace puts a revision, or nil, wherever another is.
func (s *slots) replace(old, r *revision) {
	for _, slot := range []**revision{&s.current, &s.pending, &s.previous, &s.baked, &s.aside, &s.other} {
		if *slot == old {
			*slot = r
		}
	}
}

// load reads whole the indexes that the run starts with. If one proves damaged, it chooses again without it.
type load struct {
	found
	first state // what was chosen from the heads alone
	files *embedded.Files
}

func (e load) run(s *Set) error {
	for compared := false; ; {
		st, effects := start(e.found, e.first.config, e.first.profile, e.first.opened)
		switch r := st.nextToLoad(); {
		case r != nil:
			files := e.files
			if r != st.baked {
				files = nil
			}
			e.replace(r, s.loadOrDrop(r, files))
		case st.baked != nil && st.baked == st.pending && !compared:
			compared = true
			e.bakedKeptIsLocal, e.bakedLacksKept = s.compareKept(st)
		default:
			s.post(loaded{st, effects})
			close(s.loaded)
			return nil
		}
	}
}

func (st state) nextToLoad() *revision {
	needed := []*revision{st.current, st.baked, st.pending, st.aside} // only the first two can have been opened early
	if st.unconfirmed() {                                             // its kept content stays local, in case the game goes back to it
		needed = append(needed, st.previous)
	}
	for _, r := range needed {
		if r != nil && (!r.isLoaded() || r.pages != nil) {
			return r
		}
	}
	return nil
}

// loadOrDrop returns nil for an index that cannot be read. files is nil unless it is the baked one.
func (s *Set) loadOrDrop(r *revision, files *embedded.Files) *revision {
	loaded, err := r.load(s.cache)
	if err != nil && files != nil {
		if loaded, err = parseBaked(files, r.origin); err != nil {
			s.bakedErr = fmt.Errorf("the baked index: %w", err)
		}
	}
	if err != nil {
		s.log.Warn("an index is unusable", "error", err)
	} else if len(loaded.Locks()) > 0 {
		s.logFailure(s.join(loaded, nil))
	}
	return loaded
}

func (s *Set) compareKept(st state) (isLocal, lacks bool) {
	now := time.Now()
	baked := st.wholeViewOf(st.baked, now).Published()
	st.pending = nil
	kept, _ := st.wholeViewOf(st.current, now).Published().Expand(s.keeper.Kept()) // what the index lacks cannot be lost
	lacks = baked.Lacks(view.Selection{Concepts: kept})
	if lacks && len(s.unopened(st.baked)) > 0 { // it may be in a part that only the host has
		return false, false
	}
	return s.keeper.IsLocal(baked), lacks
}
