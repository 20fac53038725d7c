package webdb

import (
	"errors"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"syscall/js"
	"time"

	"github.com/satchel/satchel/internal/base/jsbridge"
	"github.com/satchel/satchel/internal/store/lease"
)

// A locker implements [lease.Locker] with Web Locks. A Web Lock says nothing of its holder,
// so tabs broadcast the name of a lock as a sign of life, with a plus once they have had a byte.
type locker struct {
	db       *DB
	channel  js.Value    // a BroadcastChannel, or undefined
	hasPeers atomic.Bool // another tab has been heard

	mu      sync.Mutex // guards awaited
	awaited map[string]awaitedLock
}

// An awaitedLock is one that another tab had when this one last asked.
type awaitedLock struct {
	asked, active time.Time
	progressed    bool
}

func newLocker(db *DB) *locker {
	l := &locker{db: db, awaited: map[string]awaitedLock{}}
	if db.channel.Truthy() {
		l.channel = jsbridge.Property("BroadcastChannel").New(db.name + "/downloads")
		db.unhook = append(db.unhook, jsbridge.Listen(l.channel, l.receive, "message"), func() { l.channel.Call("close") })
		l.send(greeting)
	}
	return l
}

// A new tab sends the greeting, and every other answers. No lock has these names.
const (
	greeting = "?"
	answer   = "!"
)

func (l *locker) send(text string) {
	_ = jsbridge.Try(func() { l.channel.Call("postMessage", text) }) // there is none, or it is closed
}

func (l *locker) receive(event js.Value) {
	l.hasPeers.Store(true)
	name, progressed := strings.CutSuffix(event.Get("data").String(), "+")
	if name == greeting {
		l.send(answer)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if a, ok := l.awaited[name]; ok {
		l.awaited[name] = awaitedLock{asked: a.asked, active: time.Now(), progressed: progressed}
	}
}

// Locker returns the means by which tabs agree on who downloads an object.
func (db *DB) Locker() lease.Locker { return db.locker }

func (l *locker) TryLock(name string) (lease.Lock, lease.Holder, error) {
	release, granted := l.db.lock(name, map[string]any{"ifAvailable": true})
	if err := <-granted; err == nil {
		return webLock{l, name, release}, lease.Holder{}, nil
	} else if !errors.Is(err, errHeld) {
		return nil, lease.Holder{}, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	maps.DeleteFunc(l.awaited, func(_ string, a awaitedLock) bool { return time.Since(a.asked) > lease.StallLimit })
	a, ok := l.awaited[name]
	if !ok {
		a.active = time.Now()
	}
	a.asked = time.Now()
	l.awaited[name] = a
	return nil, lease.Holder{Idle: time.Since(a.active), Progressed: a.progressed}, nil
}

func (l *locker) Alone() bool { return !l.hasPeers.Load() }
func (l *locker) Refresh()    { _ = l.db.Refresh() } // the next commit reports what is wrong

// AfterCommit treats f as the release of a claim, which also waits for the next commit.
func (l *locker) AfterCommit(f func()) {
	db := l.db
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed || db.failure != nil {
		f()
		return
	}
	db.claims[NewID()] = &claim{release: f, idle: true}
	db.commitIn(commitDelay)
}

type webLock struct {
	locker  *locker
	name    string
	release func()
}

func (w webLock) Touch(progressed bool) {
	if progressed {
		w.locker.send(w.name + "+")
	} else {
		w.locker.send(w.name)
	}
}

func (w webLock) Remove() { w.release() }
