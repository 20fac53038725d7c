package audit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// An answer is a response without its body.
type answer struct {
	http.Header
	status int
	length int64
}

// A headerClient asks a host for the status and headers that a download does not show.
type headerClient struct{ *retryablehttp.Client }

func newHeaderClient() headerClient {
	c := retryablehttp.NewClient()
	c.Logger, c.ErrorHandler = nil, retryablehttp.PassthroughErrorHandler
	c.RetryMax, c.RetryWaitMin, c.RetryWaitMax = 18, 100*time.Millisecond, 5*time.Second // more than a minute in all
	c.HTTPClient.Timeout = 30 * time.Second
	c.HTTPClient.CheckRedirect = func(next *http.Request, earlier []*http.Request) error {
		next.Header.Del("Referer") // it would hand a signed URL to the next host
		if len(earlier) >= 10 {
			return errors.New("stopped after 10 redirects")
		}
		return nil
	}
	if t, ok := c.HTTPClient.Transport.(*http.Transport); ok {
		t.MaxIdleConnsPerHost = downloads
	}
	return headerClient{c}
}

// send returns a response whose body is not decoded. The caller closes it.
func (c headerClient) send(ctx context.Context, method string, u *url.URL, header http.Header) (*http.Response, error) {
	req, err := retryablehttp.NewRequestWithContext(ctx, method, u.String(), nil)
	if err != nil {
		return nil, withoutURL(u, err)
	}
	req.Header.Set("Accept-Encoding", "identity")
	maps.Copy(req.Header, header)
	resp, err := c.Do(req)
	if err != nil {
		return nil, withoutURL(u, err)
	}
	return resp, nil
}

func (c headerClient) ask(ctx context.Context, method string, u *url.URL, header http.Header) (answer, error) {
	resp, err := c.send(ctx, method, u, header)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	return answer{resp.Header, resp.StatusCode, resp.ContentLength}, nil
}

// withoutURL names only the host and path in an error, since a query may hold a signature.
func withoutURL(u *url.URL, err error) error {
	if outer, ok := errors.AsType[*url.Error](err); ok {
		return withoutURL(u, outer.Err)
	}
	return fmt.Errorf("get %s from %s: %w", u.Path, u.Host, err)
}
