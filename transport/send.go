//go:build !js

package transport

import (
	"math"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const inBrowser = false

// send makes attempts, the first of them with req, until checkRetry ends them.
func (s *Stream) send(req *http.Request) error {
	client := retryablehttp.Client{
		HTTPClient:   s.httpClient(),
		RetryMax:     math.MaxInt, // checkRetry keeps the budget, which broken bodies draw on too
		CheckRetry:   s.checkRetry,
		Backoff:      func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return s.retry.wait },
		PrepareRetry: s.prepare,
		ErrorHandler: retryablehttp.PassthroughErrorHandler, // the default puts the URL's query into the error
	}
	_, err := client.Do(&retryablehttp.Request{Request: req}) //nolint:bodyclose // s.body has it
	return err
}
