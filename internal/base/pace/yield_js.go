package pace

import (
	"sync"
	"syscall/js"
	"time"
)

// Slice is how many bytes to hash or decompress between calls of [Yield].
const Slice = 64 << 10

// budget is how long all goroutines together may work before the browser gets a
// turn: a quarter of a frame at 60 Hz.
const budget = 4 * time.Millisecond

// Go returns to the browser only when every goroutine is blocked, and cannot see
// where a task begins. So the first Yield posts a message: until that arrives,
// the event loop may not have turned. A message, unlike a timer, is neither
// delayed by 4 ms when nested nor throttled in a hidden tab.
var turn struct {
	sync.Mutex
	port    js.Value
	posted  bool
	began   time.Time
	waiting []chan struct{}
}

// Yield waits for a later task if this one has used up its time.
func Yield() { yieldAfter(budget) }

// EndTask always waits for a later task. It is for after work of the browser's own, which
// has used up this task's time unseen.
func EndTask() { yieldAfter(0) }

func yieldAfter(allowed time.Duration) {
	turn.Lock()
	if !turn.posted {
		beginTurn()
	}
	if allowed > 0 && time.Since(turn.began) < allowed {
		turn.Unlock()
		return
	}
	wake := make(chan struct{})
	turn.waiting = append(turn.waiting, wake)
	turn.Unlock()
	<-wake
}

func beginTurn() {
	if turn.port.IsUndefined() {
		channel := js.Global().Get("MessageChannel").New()
		channel.Get("port1").Set("onmessage", js.FuncOf(nextTurn))
		turn.port = channel.Get("port2")
	}
	turn.posted, turn.began = true, time.Now()
	turn.port.Call("postMessage", 0)
}

// nextTurn wakes one goroutine only: each does a slice of work before it asks
// again, and a crowd of them would make one long task.
func nextTurn(js.Value, []js.Value) any {
	turn.Lock()
	defer turn.Unlock()
	turn.posted = false
	if len(turn.waiting) > 0 {
		beginTurn()
		close(turn.waiting[0])
		turn.waiting = turn.waiting[1:]
	}
	return nil
}
