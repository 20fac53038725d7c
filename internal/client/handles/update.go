package handles

import (
	"container/list"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/transport"
)

// level returns a class's priority among tasks and jobs. Level 0 is kept for repeating jobs,
// because the next frame needs their results.
func level(c transport.Class) int {
	switch c {
	case transport.Urgent:
		return 1
	case transport.Normal:
		return 2
	}
	return 3
}

// A Tick is one call of Update.
type Tick struct {
	Number   uint64
	Deadline time.Time
}

// A Task is work for the game's goroutine. It is queued at most once at a time.
type Task struct {
	// Run reports whether it must run again in the next Update.
	Run func(*Tick) (again bool)

	cleanup bool // it runs even if the loader closes first
	long    bool // it may take the whole budget, so the quick tasks of its class go first
	place   *list.Element
	queue   int // its index in updater.tasks
}

// An updater queues tasks, and runs them in Update.
type updater struct {
	queued   atomic.Int32
	updating atomic.Bool
	closing  atomic.Bool
	repeats  workers.List[*Repeat]

	// These belong to the goroutine that is in Update.
	tick    Tick
	later   []*Task // those that must run again in the next Update
	starved bool    // quick tasks took all of the last budget, so a long one goes first

	tasksMu sync.Mutex                    // guards the fields below, and the place and queue of each Task
	tasks   [2 * workers.Levels]list.List // of *Task; for each level, the quick ones and then the long ones
	drained bool
}

// Post queues a task, or makes it more urgent if it is queued.
func (u *updater) Post(t *Task, c transport.Class) {
	queue := 2 * level(c)
	if t.long {
		queue++
	}
	u.post(t, queue, (*list.List).PushBack)
}

func (u *updater) post(t *Task, queue int, push func(*list.List, any) *list.Element) {
	u.tasksMu.Lock()
	defer u.tasksMu.Unlock()
	if t.place != nil && t.queue <= queue || u.drained {
		return
	}
	u.unlink(t)
	t.place, t.queue = push(&u.tasks[queue], t), queue
	u.queued.Add(1)
}

// withdraw takes a task back, so that a program that never calls Update does not
// collect them.
func (u *updater) withdraw(t *Task) {
	u.tasksMu.Lock()
	defer u.tasksMu.Unlock()
	u.unlink(t)
}

func (u *updater) unlink(t *Task) {
	if t.place != nil {
		u.tasks[t.queue].Remove(t.place)
		t.place = nil
		u.queued.Add(-1)
	}
}

// pop takes the most urgent task. Within a class, longFirst reverses the usual order.
func (u *updater) pop(longFirst bool) *Task {
	u.tasksMu.Lock()
	defer u.tasksMu.Unlock()
	for queue := range u.tasks {
		if longFirst {
			queue ^= 1
		}
		if front := u.tasks[queue].Front(); front != nil {
			t := front.Value.(*Task)
			u.unlink(t)
			return t
		}
	}
	return nil
}

// Update runs tasks, most urgent first, until the budget is spent. It runs at
// least one, so that a budget of nothing still makes progress.
func (u *updater) Update(budget time.Duration) {
	nested := u.updating.Swap(true)
	if nested {
		return // called from a callback
	}
	defer u.leave()
	u.tick.Number++
	for _, r := range u.repeats.All() {
		r.turn()
	}
	if u.queued.Load() == 0 {
		return
	}
	defer u.requeue()
	u.tick.Deadline = time.Now().Add(budget)
	// What callbacks post waits for the next tick, or a stream of them would use all of the budget.
	longFirst, ranLong := u.starved, false
	u.starved = false
	for turns := u.queued.Load(); turns > 0; turns-- {
		t := u.pop(longFirst)
		if t == nil {
			return
		}
		longFirst, ranLong = longFirst && !t.long, ranLong || t.long
		before := u.queued.Load()
		again := t.Run(&u.tick)
		if t.long { // showing the value that it has finished must not take another task's turn
			turns += max(0, u.queued.Load()-before)
		}
		if again {
			u.later = append(u.later, t)
		}
		if !time.Now().Before(u.tick.Deadline) {
			u.starved = !ranLong
			return
		}
	}
}

// requeue puts unfinished tasks first in line, so that one ends before the next begins.
func (u *updater) requeue() {
	for i := len(u.later) - 1; i >= 0; i-- {
		u.tasksMu.Lock()
		queue := u.later[i].queue
		u.tasksMu.Unlock()
		u.post(u.later[i], queue, (*list.List).PushFront)
	}
	clear(u.later)
	u.later = u.later[:0]
}

func (u *updater) leave() {
	u.updating.Store(false)
	if u.closing.Load() {
		u.drain()
	}
}

// drain runs the cleanup tasks, and drops the others and all later ones. If an Update
// is running, that Update drains when it ends, because a value may be in its finishing phase.
func (u *updater) drain() {
	u.closing.Store(true)
	running := u.updating.Swap(true)
	if running {
		return
	}
	for t := u.pop(false); t != nil; t = u.pop(false) {
		if t.cleanup {
			t.Run(&Tick{})
		}
	}
	u.tasksMu.Lock()
	defer u.tasksMu.Unlock()
	u.drained = true
}

// Tasks returns how many tasks are queued.
func (u *updater) Tasks() int { return int(u.queued.Load()) }
