package slimhttp

import (
	"context"
	"io"
	"net/textproto"
	"net/url"
	"time"
)

// A Header maps canonical names to values.
type Header = textproto.MIMEHeader

// A Request is a request with no body.
type Request struct {
	Method   string
	URL      *url.URL
	Header   Header
	Response *Response // always nil, as the browser follows redirects

	ctx context.Context
}

// Context returns what was given to WithContext.
func (r *Request) Context() context.Context { return r.ctx }

// WithContext returns a shallow copy of r with that context.
func (r *Request) WithContext(ctx context.Context) *Request {
	copied := *r
	copied.ctx = ctx
	return &copied
}

// A Response is an answer whose body has yet to be read.
type Response struct {
	StatusCode       int
	ProtoMajor       int
	Header           Header
	Body             io.ReadCloser
	ContentLength    int64
	TransferEncoding []string
	Request          *Request
}

// A RoundTripper sends one request.
type RoundTripper interface {
	RoundTrip(*Request) (*Response, error)
}

// ParseTime reads the date in a header, but not in the two forms that HTTP calls obsolete.
func ParseTime(text string) (time.Time, error) { return time.Parse(TimeFormat, text) }

// StatusText returns "".
func StatusText(int) string { return "" }
