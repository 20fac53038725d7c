// Package cachetest checks an implementation of [cache.Store].
//
// The suite needs no file system, so it also runs in a browser.
package cachetest

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/satchel/satchel/cache"
)

// A Config tells [Run] how to get at the store under test.
type Config struct {
	// New makes empty storage for one test, and returns a function that opens a
	// store on it. The suite closes every store that it opens. New is required.
	New func(t *testing.T) (open func() (cache.Store, error))

	// Persistent says that a store opened after another was closed has what that
	// one had. If it is false, the suite opens one store per test.
	Persistent bool

	// ReadPath returns the content at a location from [cache.Object.Path]. If it is
	// nil, the location is read as a file, or in a browser fetched as a URL.
	ReadPath func(location string) ([]byte, error)
}

type check struct {
	name string
	run  func(*suite)
}

// Run checks the contract of [cache.Store], one subtest per behaviour.
func Run(t *testing.T, c Config) {
	if c.ReadPath == nil {
		c.ReadPath = readPath
	}
	groups := [][]check{objectChecks, draftChecks, recordChecks, sharingChecks, storeChecks}
	if c.Persistent {
		groups = append(groups, persistenceChecks, persistentRunChecks)
	}
	for _, group := range groups {
		for _, check := range group {
			t.Run(check.name, func(t *testing.T) {
				s := &suite{T: t, config: c, open: c.New(t)}
				s.store = must(s.open())(s)
				t.Cleanup(func() { _ = s.store.Close() })
				check.run(s)
			})
		}
	}
}

// Sizes on both sides of where stores are likely to change their method.
const (
	small = 1000
	large = 300_001
)

var sizes = []int{0, 1, small, 8<<10 + 1, 64 << 10, 64<<10 + 1, 128 << 10, large, 2<<20 + 7}

type suite struct {
	*testing.T
	config Config
	open   func() (cache.Store, error)
	store  cache.Store
}

// must(f())(s) returns f's value, and ends the test if f fails.
func must[T any](value T, err error) func(*suite) T {
	return func(s *suite) T {
		s.Helper()
		s.ok(err)
		return value
	}
}

func errorOf[T any](_ T, err error) error { return err }

func (s *suite) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *suite) is(what string, err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Errorf("%s: error %v, want %v", what, err, want)
	}
}

func (s *suite) same(what string, got, want []byte) {
	s.Helper()
	if !bytes.Equal(got, want) {
		s.Errorf("%s: got %d bytes that differ from the %d wanted", what, len(got), len(want))
	}
}

func content(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed, byte(size), byte(size >> 8), byte(size >> 16)}).Read(data)
	return data
}

func (s *suite) draft(key cache.Key, size int, data []byte) cache.Draft {
	s.Helper()
	d := must(s.store.Draft(key, int64(size)))(s)
	s.Cleanup(func() { _ = d.Close() })
	if n := must(d.Write(data))(s); n != len(data) {
		s.Fatalf("Write took %d of %d bytes", n, len(data))
	}
	return d
}

func (s *suite) put(data []byte) cache.Digest {
	s.Helper()
	want := cache.Digest(sha256.Sum256(data))
	if got := must(s.draft(cache.Key(want), len(data), data).Commit(want))(s); got != want {
		s.Fatalf("Commit returned %s, want %s", got, want)
	}
	return want
}

func (s *suite) object(d cache.Digest) cache.Object {
	s.Helper()
	o := must(s.store.Open(d))(s)
	s.Cleanup(func() { _ = o.Close() })
	return o
}

func (s *suite) holds(data []byte) {
	s.Helper()
	o := s.object(sha256.Sum256(data))
	s.same("Bytes", must(o.Bytes())(s), data)
	s.ok(o.Close())
	clear(must(s.store.ReadAll(sha256.Sum256(data)))(s))
	s.same("ReadAll", must(s.store.ReadAll(sha256.Sum256(data)))(s), data)
}

func (s *suite) lacks(d cache.Digest) {
	s.Helper()
	s.is("Open", errorOf(s.store.Open(d)), cache.ErrMissing)
	s.is("ReadAll", errorOf(s.store.ReadAll(d)), cache.ErrMissing)
	s.is("Stat", errorOf(s.store.Stat(d)), cache.ErrMissing)
}

func (s *suite) reopen() {
	s.Helper()
	s.ok(s.store.Close())
	s.store = must(s.open())(s)
}

// beforeAndAfterSync runs f twice, since a store may hold fresh writes elsewhere.
func (s *suite) beforeAndAfterSync(f func()) {
	f()
	s.ok(s.store.Sync())
	f()
}
