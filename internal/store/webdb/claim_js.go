package webdb

import (
	"errors"
	"maps"
	"syscall/js"
	"time"

	"github.com/satchel/satchel/internal/base/jsbridge"
)

// claimWait lets a page that has just been reloaded or closed
// give its locks up.
const claimWait = 400 * time.Millisecond

// locks is undefined on a page that is not a secure context.
var locks = jsbridge.Property("navigator", "locks")

var errHeld = errors.New("another tab has the lock")

// A claim is a tab's sole right to write some content. It is a Web Lock, which the
// browser takes back however the tab ends.
type claim struct {
	release func()
	idle    bool // it lasts only until this tab's changes are stored
}

// ClaimNew claims content that no other tab can know of yet.
func (db *DB) ClaimNew(id ID) {
	release, _ := db.lock(id.String(), map[string]any{})
	db.mu.Lock()
	defer db.mu.Unlock()
	db.claims[id] = &claim{release: release}
}

// Claim claims stored content, and then brings the rows up to date. It fails if
// another tab has the content, or if the browser cannot say.
func (db *DB) Claim(id ID) error {
	db.mu.Lock()
	held := db.claims[id]
	if held != nil {
		db.claims[id] = &claim{release: held.release} // not the one that a commit is about to release
	}
	db.mu.Unlock()
	if held != nil {
		return nil
	}
	controller := js.Global().Get("AbortController").New()
	timer := time.AfterFunc(claimWait, func() { controller.Call("abort") })
	release, granted := db.lock(id.String(), map[string]any{"signal": controller.Get("signal")})
	err := <-granted
	timer.Stop()
	if err == nil {
		err = db.Refresh()
	}
	if err != nil {
		release()
		return err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	db.claims[id] = &claim{release: release}
	return nil
}

// Unclaim gives content up, once the changes so far are stored.
func (db *DB) Unclaim(id ID) {
	db.mu.Lock()
	defer db.mu.Unlock()
	// Without locks nothing could be claimed again, and keeping it hinders no one.
	if c := db.claims[id]; c != nil && locks.Truthy() {
		c.idle = true
		db.commitIn(commitDelay)
	}
}

// recordsClaim stands for the records. No content has this ID.
const recordsClaim ID = 0

// ClaimRecords brings the rows up to date, and keeps other tabs from doing the same until what
// has been set before release is stored. It goes ahead without a tab that is frozen.
func (db *DB) ClaimRecords() (release func()) {
	db.updating.Lock()
	if CanClaim() {
		_ = db.Claim(recordsClaim)
	}
	return func() {
		defer db.updating.Unlock()
		db.Unclaim(recordsClaim)
		if !db.locker.Alone() { // a hidden tab's timers are too slow for one that waits
			go db.commitNow()
		}
	}
}

// CanClaim reports whether Claim can tell that another tab has gone.
func CanClaim() bool { return locks.Truthy() }

func (db *DB) lock(name string, options map[string]any) (release func(), granted <-chan error) {
	result := make(chan error, 2)
	if !locks.Truthy() {
		result <- errors.New("there are no Web Locks")
		return func() {}, result
	}
	// The lock is held until this promise is resolved.
	var resolve js.Value
	executor := js.FuncOf(func(_ js.Value, args []js.Value) any {
		resolve = args[0]
		return nil
	})
	holding := js.Global().Get("Promise").New(executor)
	executor.Release()
	hold := js.FuncOf(func(_ js.Value, args []js.Value) any {
		if args[0].IsNull() { // it was asked for only "ifAvailable"
			result <- errHeld
			return nil
		}
		result <- nil
		return holding
	})
	// The request is made at once, so that it comes before whatever the caller does next.
	var request js.Value
	err := jsbridge.Try(func() { request = locks.Call("request", db.name+"/"+name, options, hold) })
	go func() {
		defer hold.Release()
		if err == nil {
			_, err = jsbridge.Await(request)
		}
		result <- err
	}()
	return func() { resolve.Invoke() }, result
}

func (db *DB) idleClaims() map[ID]*claim {
	idle := maps.Clone(db.claims)
	maps.DeleteFunc(idle, func(_ ID, c *claim) bool { return !c.idle })
	return idle
}

func (db *DB) releaseClaims(claims map[ID]*claim) {
	for id, c := range claims {
		if db.claims[id] == c {
			c.release()
			delete(db.claims, id)
		}
	}
}
