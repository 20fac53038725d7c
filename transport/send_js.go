package transport

import http "github.com/satchel/satchel/internal/base/slimhttp"

const inBrowser = true

// hooks are the game's own parts of HTTP. Each may be nil. Redirects and cookies are the browser's.
type hooks struct {
	transport http.RoundTripper
	prepare   func(*http.Request) error
}

// mayRenew reports whether the game can give a later request other credentials.
func (h hooks) mayRenew() bool { return h.prepare != nil || h.transport != nil }

// isInterception is false, as Fetch does not say why it failed.
func isInterception(error) bool { return false }

// send calls checkRetry and prepare as go-retryablehttp does elsewhere. Importing that package would link
// all of net/http's sockets, TLS and HTTP/2, which a browser cannot use.
func (s *Stream) send(req *http.Request) error {
	for {
		resp, err := streamTransport{s}.RoundTrip(req)
		if again, err := s.checkRetry(s.ctx, resp, err); !again {
			return err
		}
		if err := sleep(s.ctx, s.retry.wait); err != nil {
			return err
		}
		req = &http.Request{}
		if err := s.prepare(req); err != nil {
			return err
		}
	}
}
