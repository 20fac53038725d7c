package indexes

import (
	"net/url"
	"slices"
	"strconv"
	"time"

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

// watch follows a development server. It asks for the head with "?after=SEQUENCE",
// and the server holds its answer until it has another head, or for a few seconds.
func (s *Shelf) watch() {
	ctx := s.group.Context()
	var seen uint64
	if s.wait(ctx, s.first.done) != nil {
		return
	}
	if info, ok := s.Current(); ok && info.Head != nil && s.first.err == nil {
		seen = info.Head.Sequence
	}
	for retry := watchPause; ; {
		pause, asked := slowWatchPause, time.Now()
		switch head, answered := s.poll(seen); {
		case !answered:
			pause = watchPause
		case head == nil: // another kind of index, which a conditional request follows more cheaply
			s.refreshUntilHead()
		case head.Sequence == seen && head.Dev:
			pause = watchPause - time.Since(asked)
		case head.Sequence == seen:
		case s.Refresh(ctx) == nil:
			seen, pause, retry = head.Sequence, 0, watchPause
		default:
			pause, retry = retry, min(2*retry, slowWatchPause)
		}
		if !workers.Sleep(ctx, pause, nil) {
			return
		}
	}
}

// refreshUntilHead refreshes at intervals while the URL gives an index with no head.
func (s *Shelf) refreshUntilHead() {
	for ctx := s.group.Context(); s.Refresh(ctx) == nil; {
		if info, _ := s.Current(); info.Head != nil || !workers.Sleep(ctx, slowWatchPause, nil) {
			return
		}
	}
}

// poll returns the server's head, or nil if it answered with something else.
func (s *Shelf) poll(after uint64) (head *release.Head, answered bool) {
	locations, err := s.opts.Address.locations(s.Profile())
	if err != nil {
		return nil, false
	}
	s.mu.Lock()
	serving := slices.IndexFunc(locations, func(at location) bool { return s.current != nil && at.id == s.current.ref.From })
	s.mu.Unlock()
	u, err := url.Parse(locations[max(serving, 0)].url)
	if err != nil {
		return nil, false
	}
	if u.RawQuery != "" {
		u.RawQuery += "&"
	}
	u.RawQuery += "after=" + strconv.FormatUint(after, 10)
	text, _, err := s.get(s.group.Context(), transport.Request{URL: u.String(), Fresh: true, Attempts: 1})
	if err != nil {
		return nil, false
	}
	head, _ = release.DecodeHead(text) // a refresh says what is wrong with it
	return head, true
}
