// Package testenv finds and starts the real parts that tests and benchmarks use.
package testenv

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// Missing ends a test that lacks something it needs. The test is skipped, unless
// SATCHEL_REQUIRE_TOOLS is set, as it is in CI: then it fails.
func Missing(t testing.TB, cause error) {
	t.Helper()
	if os.Getenv("SATCHEL_REQUIRE_TOOLS") != "" {
		t.Fatal(cause)
	}
	t.Skip(cause)
}

// Slow skips a test under -short.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it takes too long for -short")
	}
}

// Program returns the path of a program, or calls [Missing]. A test that needs one is [Slow].
func Program(t testing.TB, name string) string {
	t.Helper()
	Slow(t)
	path, err := FindProgram(name)
	if err != nil {
		Missing(t, err)
	}
	return path
}

// FindProgram looks on PATH, and in /usr/sbin, where Debian puts nginx.
func FindProgram(name string) (string, error) {
	for _, candidate := range []string{name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%s is not installed", name)
}

// Corpus returns the folder of a real game's assets, with game/ and older/ in it.
// Without one the test is skipped, and with one it is [Slow].
func Corpus(t testing.TB) string {
	t.Helper()
	Slow(t)
	dir, err := FindCorpus()
	if err != nil {
		t.Skip(err)
	}
	return dir
}

// FindCorpus returns the folder that SATCHEL_CORPUS names.
func FindCorpus() (string, error) {
	dir := os.Getenv("SATCHEL_CORPUS")
	if dir == "" {
		dir = filepath.Join(ModuleRoot(), "..", "shared", "corpus")
	}
	if _, err := os.Stat(filepath.Join(dir, "game")); err != nil {
		return "", fmt.Errorf("no corpus: set SATCHEL_CORPUS to its folder (see docs/testing.md): %w", err)
	}
	return filepath.Abs(dir)
}

// ModuleRoot returns the folder that holds go.mod.
func ModuleRoot() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// FreeAddr returns a loopback address that nothing listens on.
func FreeAddr() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return l.Addr().String(), l.Close()
}

// AwaitPort waits until something listens on addr.
func AwaitPort(addr string, limit time.Duration) error {
	for deadline := time.Now().Add(limit); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			return conn.Close()
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("nothing listens after %v: %w", limit, err)
		}
	}
}
