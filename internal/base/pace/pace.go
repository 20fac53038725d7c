// Package pace lets long computations give way to the game.
//
// Hashing, decompression and parsing call [Yield] between slices of their work.
// It must not be called from the game goroutine or with a lock held that the
// game goroutine takes, because in a browser it waits for the event loop.
package pace
