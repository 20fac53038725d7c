// Package socket makes and finds the local addresses of games' consoles: Unix sockets,
// or named pipes on Windows, that only the same user can open.
package socket

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// FolderVariable is the environment variable that moves the folder of addresses.
const FolderVariable = "SATCHEL_CONSOLE_DIR"

// An Endpoint is where one game listens.
type Endpoint struct {
	Address string
	PID     int
}

// Listen listens at a new address that [List] will find.
func Listen() (net.Listener, error) {
	dir, err := folder()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("%w: set %s to a folder that can be written", err, FolderVariable)
	}
	if _, err := List(); err != nil { // which checks the folder, and sweeps it
		return nil, err
	}
	return listen(filepath.Join(dir, fmt.Sprintf("%d-%s%s", os.Getpid(), rand.Text()[:8], suffix)))
}

// List returns this user's endpoints, and removes those that dead games have left.
func List() ([]Endpoint, error) {
	dir, err := folder()
	if err != nil {
		return nil, err
	}
	if err := checkPrivate(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var found []Endpoint
	for _, entry := range entries {
		number, _, _ := strings.Cut(entry.Name(), "-")
		pid, err := strconv.Atoi(number)
		if err != nil || pid <= 0 || !strings.HasSuffix(entry.Name(), suffix) || entry.Type() != entryType {
			continue
		}
		file := filepath.Join(dir, entry.Name())
		if isStale(file, pid) {
			_ = os.Remove(file) // whoever looks next tries again
			continue
		}
		found = append(found, Endpoint{address(file), pid})
	}
	return found, nil
}

// Dial connects to a local address, which has a slash or a backslash in it, or else to HOST:PORT.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	if strings.ContainsAny(address, `/\`) {
		return dial(ctx, address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func folder() (string, error) {
	if dir := os.Getenv(FolderVariable); dir != "" {
		return filepath.Abs(dir)
	}
	return defaultFolder()
}
