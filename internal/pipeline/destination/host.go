package destination

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// stallTimeout ends a request that makes no progress.
const stallTimeout = 30 * time.Second

// A Host is a [Reader] over HTTP, which sees a destination as players do.
type Host struct {
	base   url.URL
	client *http.Client
}

// NewHost returns the destination whose heads lie in the folder at base. A query there
// goes with every request.
func NewHost(base *url.URL) *Host {
	c := retryablehttp.NewClient()
	c.Logger, c.ErrorHandler = nil, retryablehttp.PassthroughErrorHandler
	c.RetryMax, c.RetryWaitMin, c.RetryWaitMax = 3, 100*time.Millisecond, 2*time.Second
	if t, ok := c.HTTPClient.Transport.(*http.Transport); ok {
		t.MaxIdleConnsPerHost = 64
	}
	return &Host{*base, c.StandardClient()}
}

// String returns the URL without anything secret.
func (h *Host) String() string {
	return (&url.URL{Scheme: h.base.Scheme, Host: h.base.Host, Path: h.base.Path}).String()
}

// Do sends one request for a file. The caller closes the response's body.
func (h *Host) Do(ctx context.Context, method, path string, header http.Header) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	watch := &watchedBody{cancel: cancel, timer: time.AfterFunc(stallTimeout, func() { cancel(errors.New("the host stopped answering")) })}
	req, err := http.NewRequestWithContext(ctx, method, h.base.JoinPath(path).String(), nil)
	var resp *http.Response
	if err == nil {
		req.Header.Set("Accept-Encoding", "identity")
		for name, values := range header {
			req.Header[name] = values
		}
		resp, err = h.client.Do(req)
	}
	if err != nil {
		watch.stop()
		for { // a url.Error repeats the query, which may hold a signature
			inner, ok := errors.AsType[*url.Error](err)
			if !ok {
				return nil, fmt.Errorf("get %s from %s: %w", path, h, err)
			}
			err = inner.Err
		}
	}
	watch.ReadCloser, resp.Body = resp.Body, watch
	return resp, nil
}

// Open implements [Reader].
func (h *Host) Open(ctx context.Context, path string) (io.ReadCloser, error) {
	resp, err := h.Do(ctx, http.MethodGet, path, http.Header{"Cache-Control": {"no-cache"}})
	if err != nil {
		return nil, err
	}
	if resp.StatusCode == http.StatusOK {
		return resp.Body, nil
	}
	_ = resp.Body.Close()
	return nil, &StatusError{path, h.String(), resp.StatusCode}
}

// A StatusError is a host's refusal to serve a file.
type StatusError struct {
	Path, Host string
	Status     int
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("get %s from %s: %d %s", e.Path, e.Host, e.Status, http.StatusText(e.Status))
}

// Is takes 403 for a missing file too, as that is how S3 reports one.
func (e *StatusError) Is(target error) bool {
	return target == fs.ErrNotExist && (e.Status == http.StatusNotFound || e.Status == http.StatusForbidden || e.Status == http.StatusGone)
}

type watchedBody struct {
	io.ReadCloser
	timer  *time.Timer
	cancel context.CancelCauseFunc
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(stallTimeout)
	return b.ReadCloser.Read(p)
}

func (b *watchedBody) Close() error {
	defer b.stop()
	return b.ReadCloser.Close()
}

func (b *watchedBody) stop() {
	b.timer.Stop()
	b.cancel(nil)
}
