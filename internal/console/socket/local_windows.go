package socket

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"

	"github.com/Microsoft/go-winio"
)

// An empty file in the folder stands for each pipe.
const (
	suffix                = ".pipe"
	entryType fs.FileMode = 0
)

func defaultFolder() (string, error) {
	local, err := os.UserCacheDir()
	return filepath.Join(local, "satchel", "console"), err
}

// checkPrivate has little to do: the pipe itself says who may open it.
func checkPrivate(dir string) error {
	_, err := os.Stat(dir)
	return err
}

func address(file string) string {
	return `\\.\pipe\satchel-` + strings.TrimSuffix(filepath.Base(file), suffix)
}

type markedListener struct {
	net.Listener
	file string
}

func (l markedListener) Close() error {
	_ = os.Remove(l.file) // List sweeps what stays
	return l.Listener.Close()
}

func listen(file string) (net.Listener, error) {
	me, err := user.Current()
	if err != nil {
		return nil, err
	}
	const buffer = 128 << 10
	l, err := winio.ListenPipe(address(file), &winio.PipeConfig{
		SecurityDescriptor: "D:P(A;;GA;;;" + me.Uid + ")", // this user, and nothing inherited
		InputBufferSize:    buffer, OutputBufferSize: buffer,
	})
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return markedListener{l, file}, nil
}

func dial(ctx context.Context, address string) (net.Conn, error) {
	return winio.DialPipeContext(ctx, address)
}

func isStale(file string, _ int) bool {
	patience := 100 * time.Millisecond
	conn, err := winio.DialPipe(address(file), &patience)
	if err == nil {
		conn.Close()
	}
	return IsAbsent(err)
}

// IsAbsent reports whether an error of [Dial] means that nothing listens at a local address.
func IsAbsent(err error) bool { return errors.Is(err, fs.ErrNotExist) }
