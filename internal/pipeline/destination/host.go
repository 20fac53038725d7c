package destination

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/transport"
)

// hostAttempts makes a bulk download wait more than a minute for a busy host.
const hostAttempts = 11

// A Host is a [Reader] over HTTP. It downloads with the client's own transport, so it
// gets what players get.
type Host struct {
	base   url.URL
	client *transport.Client
}

// NewHost returns the destination whose heads lie in the folder at base. A query there
// goes with every request.
func NewHost(base *url.URL) (*Host, error) { return newHost(base, nil) }

func newHost(base *url.URL, header http.Header) (*Host, error) {
	h := &Host{base: *base}
	var err error
	h.client, err = transport.New(transport.Config{Origin: h.URL(HeadPath(DefaultChannel)).String(), Attempts: hostAttempts, Header: header})
	return h, err
}

// String returns the URL without anything secret.
func (h *Host) String() string {
	return (&url.URL{Scheme: h.base.Scheme, Host: h.base.Host, Path: h.base.Path}).String()
}

// URL returns where the host has a file. It may hold secrets.
func (h *Host) URL(path string) *url.URL { return h.base.JoinPath(path) }

// Open implements [Reader].
func (h *Host) Open(ctx context.Context, f release.File) (io.ReadCloser, error) {
	immutable := release.IsFilePath(f.Path)
	stream, err := h.client.Open(ctx, transport.Request{
		URL: h.URL(f.Path).String(), Size: f.Size, Verified: immutable, Fresh: !immutable, NoHTML: !immutable || f.Size > 0,
		Class: func() transport.Class { return transport.Bulk },
	})
	if err != nil {
		return nil, hostError{err}
	}
	if immutable {
		return &download{Stream: stream}, nil
	}
	defer stream.Close()
	for {
		data, err := io.ReadAll(io.LimitReader(stream, MaxSmallFile))
		if err == nil {
			return io.NopCloser(bytes.NewReader(data)), nil
		}
		if !errors.Is(err, transport.ErrRestarted) {
			return nil, hostError{err}
		}
	}
}

// A download reads an immutable file. If the stream has to start again, it passes over
// the bytes that it has already given.
type download struct {
	*transport.Stream
	given int64
}

func (d *download) Read(p []byte) (int, error) {
	for {
		_, err := io.CopyN(io.Discard, d.Stream, max(d.given-d.Offset(), 0))
		n := 0
		if err == nil {
			n, err = d.Stream.Read(p)
		}
		d.given += int64(n)
		if err == nil || errors.Is(err, io.EOF) {
			return n, err
		}
		if !errors.Is(err, transport.ErrRestarted) {
			return n, hostError{err}
		}
	}
}

// A hostError is an error of the transport that also matches this package's errors.
type hostError struct{ cause error }

func (e hostError) Error() string { return fmt.Sprint("get ", e.cause) }
func (e hostError) Unwrap() error { return e.cause }

func (e hostError) Is(target error) bool {
	return target == fs.ErrNotExist && errors.Is(e.cause, transport.ErrNotFound) || target == ErrDamaged && errors.Is(e.cause, transport.ErrMismatch)
}
