//go:build !js

package transport

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

const maxRedirects = 10

// hooks are the game's own parts of HTTP. Each may be nil.
type hooks struct {
	transport     http.RoundTripper
	prepare       func(*http.Request) error
	jar           http.CookieJar
	checkRedirect func(*http.Request, []*http.Request) error
}

func (c *Config) hooks() hooks {
	game := cmp.Or(c.Client, &http.Client{})
	return hooks{transport: game.Transport, prepare: c.Prepare, jar: game.Jar, checkRedirect: game.CheckRedirect}
}

// mayRenew reports whether the game can give a later request other credentials.
func (h hooks) mayRenew() bool {
	_, plain := h.transport.(*http.Transport)
	return h.prepare != nil || h.jar != nil || h.transport != nil && !plain
}

// httpClient returns a client that adds redirects and the game's cookies to the stream's attempts.
// Its transport has no CloseIdleConnections, so nothing can close those that the game shares with us.
func (s *Stream) httpClient() *http.Client {
	return &http.Client{Transport: streamTransport{s}, Jar: s.client.hooks.jar, CheckRedirect: s.checkRedirect}
}

// checkRedirect keeps credentials on the site that they were meant for. net/http would pass custom
// headers to any host, Authorization to another port, and the signed URL in Referer.
func (s *Stream) checkRedirect(next *http.Request, via []*http.Request) error {
	s.body.redirected = true
	s.body.host.heard()
	from, to := via[len(via)-1].URL.Scheme, next.URL.Scheme
	switch {
	case len(via) > maxRedirects:
		return intercepted(fmt.Errorf("more than %d redirects", maxRedirects))
	case to != "https" && (to != "http" || from != "http"):
		return intercepted(fmt.Errorf("refused a redirect from %s to %s", from, to))
	}
	if site(next.URL) != site(via[0].URL) {
		next.Header = s.header()
	}
	next.Header.Del("Referer")
	if check := s.client.hooks.checkRedirect; check != nil {
		if err := check(next, via); errors.Is(err, http.ErrUseLastResponse) {
			return err
		} else if err != nil {
			return lasting(err)
		}
	}
	return nil
}

// isInterception reports an error from net/http that a captive portal could have caused.
func isInterception(err error) bool {
	_, certificate := errors.AsType[*tls.CertificateVerificationError](err)
	badLocation := strings.Contains(err.Error(), "failed to parse Location header") // net/http gives it no type
	return certificate || badLocation || errors.Is(err, http.ErrSchemeMismatch)
}
