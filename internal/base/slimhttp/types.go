//go:build !js

package slimhttp

import (
	"net/http"
	"time"
)

// These are net/http's own types.
type (
	Header       = http.Header
	Request      = http.Request
	Response     = http.Response
	RoundTripper = http.RoundTripper
)

// ParseTime reads the date in a header.
func ParseTime(text string) (time.Time, error) { return http.ParseTime(text) }

// StatusText names a status, or returns "".
func StatusText(code int) string { return http.StatusText(code) }
