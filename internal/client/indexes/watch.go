package indexes

import (
	"slices"
	"strconv"
	"time"

	"github.com/satchel/satchel/internal/base/backoff"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/transport"
)

const (
	// watchPause is the wait after a server that is down, and the shortest time between
	// two answers with nothing new.
	watchPause = 250 * time.Millisecond

	// slowWatchPause is the wait after a host that is not a development server, and so
	// cannot hold its answer, and the longest after a head that cannot be used.
	slowWatchPause = 2 * time.Second
)

var watchRetry = backoff.Policy{First: watchPause, Max: slowWatchPause}

// watch follows a development server. It asks for the head with "?after=SEQUENCE",
// and the server holds its answer until it has another head, or for a few seconds.
func (s *Set) watch() {
	ctx := s.group.Context()
	var seen uint64
	if err := s.AwaitFirstRefresh(ctx); err == nil {
		if info, _ := s.Current(); info.Head != nil {
			seen = info.Head.Sequence
		}
	}
	for failed := 0; ; {
		pause, asked := slowWatchPause, time.Now()
		switch head, answered := s.poll(seen); {
		case !answered:
			pause = watchPause
		case head == nil: // another kind of index, which a conditional request follows more cheaply
			s.refreshUntilHead()
		case head.Sequence == seen && head.Dev:
			pause = watchPause - time.Since(asked)
		case head.Sequence == seen:
		default:
			if err := s.Refresh(ctx); err == nil {
				seen, pause, failed = head.Sequence, 0, 0
			} else {
				failed++
				pause = watchRetry.Ceiling(failed)
			}
		}
		if !workers.Sleep(ctx, pause, nil) {
			return
		}
	}
}

// refreshUntilHead refreshes at intervals while the URL gives an index with no head.
func (s *Set) refreshUntilHead() {
	for ctx := s.group.Context(); s.Refresh(ctx) == nil; {
		if info, _ := s.Current(); info.Head != nil || !workers.Sleep(ctx, slowWatchPause, nil) {
			return
		}
	}
}

// poll returns the server's head, or nil if it answered with something else.
func (s *Set) poll(after uint64) (head *release.Head, answered bool) {
	st := s.copyOfState()
	locations, err := st.address.locations(st.profile)
	if err != nil {
		return nil, false
	}
	serving := slices.IndexFunc(locations, func(at location) bool { return st.current != nil && at.id == st.current.origin.From })
	url := withParameter(st.offerBase(locations[max(serving, 0)].url), "after", strconv.FormatUint(after, 10))
	text, _, err := s.remote.get(s.group.Context(), st, transport.Request{URL: url, Fresh: true, Attempts: 1}, func() {})
	if err != nil {
		return nil, false
	}
	head, _ = release.DecodeHead(text) // a refresh says what is wrong with it
	return head, true
}
