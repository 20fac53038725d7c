package workers

import (
	"slices"
	"sync"
	"sync/atomic"
)

// A Feed calls its subscribers with each value that is published. With no subscriber,
// Publish costs one atomic load. The zero value is ready for use.
type Feed[T any] struct {
	subscribers List[*func(T)]
}

// Subscribe calls f for each later value, until stop is called. f runs on the publisher's
// goroutine, which may be the game's, so it must not block.
func (feed *Feed[T]) Subscribe(f func(T)) (stop func()) {
	feed.subscribers.Add(&f)
	return func() { feed.subscribers.Remove(&f) }
}

// HasSubscribers lets a publisher skip making a value that nobody would see.
func (feed *Feed[T]) HasSubscribers() bool { return len(feed.subscribers.All()) > 0 }

// Publish calls the subscribers, and returns when they have.
func (feed *Feed[T]) Publish(value T) {
	for _, f := range feed.subscribers.All() {
		(*f)(value)
	}
}

// A List can be read without a lock, because each change replaces it with a copy.
// The zero value is empty.
type List[T comparable] struct {
	mu    sync.Mutex // orders the changes
	items atomic.Pointer[[]T]
}

// All returns the items. The caller must not change them.
func (l *List[T]) All() []T {
	if items := l.items.Load(); items != nil {
		return *items
	}
	return nil
}

// Add appends an item.
func (l *List[T]) Add(item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items.Store(new(append(slices.Clip(l.All()), item)))
}

// Remove removes an item, if it is there.
func (l *List[T]) Remove(item T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items.Store(new(slices.DeleteFunc(slices.Clone(l.All()), func(other T) bool { return other == item })))
}
