//go:build !js

package slimhttp

import (
	"net/http"
	"time"
)

type (
	// Header is [http.Header].
	Header = http.Header
	// Request is [http.Request].
	Request = http.Request
	// Response is [http.Response].
	Response = http.Response
	// RoundTripper is [http.RoundTripper].
	RoundTripper = http.RoundTripper
)

// ParseTime reads the date in a header.
func ParseTime(text string) (time.Time, error) { return http.ParseTime(text) }

// StatusText names a status, or returns "".
func StatusText(code int) string { return http.StatusText(code) }
