package webdb

import (
	"errors"
	"sync"
	"sync/atomic"
	"syscall/js"

	"github.com/satchel/satchel/internal/base/jsbridge"
)

// version is the format's version, and IndexedDB's, which refuses to open a
// database that has a higher one.
const version = 1

const (
	journalStore = "journal"
	pieceStore   = "pieces"
)

// IsNewer reports whether an error says that the database has a later format.
func IsNewer(err error) bool { return jsbridge.IsNamed(err, "VersionError") }

// IsFull reports whether an error says that the origin's quota is used up.
func IsFull(err error) bool { return jsbridge.IsNamed(err, "QuotaExceededError") }

type connection struct {
	db    js.Value // an IDBDatabase
	lost  atomic.Bool
	close func()
}

// connect calls onLoss if the browser clears the database, or another tab deletes
// or upgrades it.
func connect(name string, onLoss func()) (*connection, error) {
	factory := jsbridge.Property("indexedDB")
	if !factory.Truthy() {
		return nil, errors.New("there is no IndexedDB")
	}
	var request js.Value
	if err := jsbridge.Try(func() { request = factory.Call("open", name, version) }); err != nil {
		return nil, err
	}
	defer jsbridge.Listen(request, func(js.Value) {
		_ = jsbridge.Try(func() { // it throws only if the request is failing anyway
			request.Get("result").Call("createObjectStore", journalStore, map[string]any{"autoIncrement": true})
			request.Get("result").Call("createObjectStore", pieceStore)
		})
	}, "upgradeneeded")()
	if err := <-outcome(request, "onsuccess", "onerror"); err != nil {
		return nil, err
	}
	c := &connection{db: request.Get("result")}
	var unhook func()
	c.close = sync.OnceFunc(func() {
		c.lost.Store(true)
		unhook()
		c.db.Call("close")
	})
	unhook = jsbridge.Listen(c.db, func(js.Value) {
		c.close()
		onLoss()
	}, "close", "versionchange")
	return c, nil
}

// outcome delivers the end of a request or a transaction.
func outcome(target js.Value, good, bad string) <-chan error {
	done := make(chan error, 1)
	var handler js.Func
	handler = js.FuncOf(func(_ js.Value, args []js.Value) any {
		handler.Release()
		if "on"+args[0].Get("type").String() == good {
			done <- nil
		} else {
			done <- jsbridge.NewError(target.Get("error"))
		}
		return nil
	})
	target.Set(good, handler)
	target.Set(bad, handler)
	return done
}

// read starts one request, and returns a function that waits for its result.
func (c *connection) read(store, method string, args ...any) (wait func() (js.Value, error)) {
	var request js.Value
	err := jsbridge.Try(func() { request = c.db.Call("transaction", store).Call("objectStore", store).Call(method, args...) })
	if err != nil {
		return func() (js.Value, error) { return js.Undefined(), err }
	}
	done := outcome(request, "onsuccess", "onerror")
	return func() (js.Value, error) {
		if err := <-done; err != nil {
			return js.Undefined(), err
		}
		return request.Get("result"), nil
	}
}

// write runs a transaction that stores values. After one that did not fit, Firefox
// lets the next only delete, and only then frees the room of what was deleted before.
// So an empty one follows, and then a second try.
func (c *connection) write(durable bool, fill func(journal, pieces js.Value)) (err error) {
	for range 2 {
		if err = c.transact(durable, fill); !IsFull(err) {
			break
		}
		_ = c.transact(false, func(_, _ js.Value) {}) // whatever fails it fails the next too
	}
	return err
}

// erase runs a transaction that only deletes. In Firefox that takes room too, except
// right after a transaction that did not fit.
func (c *connection) erase(fill func(journal, pieces js.Value)) error {
	err := c.transact(false, fill)
	if IsFull(err) {
		err = c.transact(false, fill)
	}
	return err
}

// transact runs one transaction. fill must not yield, or the transaction would end early.
// Nor may it read: Chromium can report the end before it has delivered a long value.
func (c *connection) transact(durable bool, fill func(journal, pieces js.Value)) error {
	options := map[string]any{"durability": "relaxed"}
	if durable {
		options["durability"] = "strict"
	}
	var tx js.Value
	err := jsbridge.Try(func() {
		tx = c.db.Call("transaction", []any{journalStore, pieceStore}, "readwrite", options)
		fill(tx.Call("objectStore", journalStore), tx.Call("objectStore", pieceStore))
		// Without this it would commit only after a reply, which a closing page never gets.
		tx.Call("commit")
	})
	if err != nil {
		if tx.Truthy() {
			_ = jsbridge.Try(func() { tx.Call("abort") }) // it may have ended already
		}
		return err
	}
	return <-outcome(tx, "oncomplete", "onabort")
}

func keyRange(method string, args ...any) js.Value {
	return js.Global().Get("IDBKeyRange").Call(method, args...)
}
