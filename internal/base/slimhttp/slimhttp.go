// Package slimhttp is the part of net/http that a game needs in a browser.
//
// The types of net/http lead to TLS, certificates and multipart forms, which add megabytes to a
// WebAssembly program. So code that a game links imports this package under the name http. Its
// types are small lookalikes in a browser, and net/http's own everywhere else.
package slimhttp

// These have the same meanings as in net/http.
const (
	MethodGet  = "GET"
	MethodHead = "HEAD"

	StatusOK                            = 200
	StatusNonAuthoritativeInfo          = 203
	StatusPartialContent                = 206
	StatusNotModified                   = 304
	StatusForbidden                     = 403
	StatusNotFound                      = 404
	StatusRequestTimeout                = 408
	StatusGone                          = 410
	StatusRequestedRangeNotSatisfiable  = 416
	StatusTooManyRequests               = 429
	StatusInternalServerError           = 500
	StatusNotImplemented                = 501
	StatusBadGateway                    = 502
	StatusGatewayTimeout                = 504
	StatusNetworkAuthenticationRequired = 511

	TimeFormat = "Mon, 02 Jan 2006 15:04:05 GMT"
)
