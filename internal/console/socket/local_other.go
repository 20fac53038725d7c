//go:build !unix && !windows

package socket

import (
	"context"
	"errors"
	"io/fs"
	"net"
)

const (
	suffix    = ".sock"
	entryType = fs.ModeSocket
)

func defaultFolder() (string, error)                 { return "", errors.ErrUnsupported }
func checkPrivate(string) error                      { return errors.ErrUnsupported }
func address(file string) string                     { return file }
func listen(string) (net.Listener, error)            { return nil, errors.ErrUnsupported }
func dial(context.Context, string) (net.Conn, error) { return nil, errors.ErrUnsupported }
func isStale(string, int) bool                       { return false }

// IsAbsent reports whether an error of [Dial] means that nothing listens at a local address.
func IsAbsent(error) bool { return false }
