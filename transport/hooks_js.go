//go:build !satchel_small

package transport

import (
	"cmp"
	"io"
	"net/http"

	"github.com/satchel/satchel/internal/base/slimhttp"
)

// hooks adapts the game's net/http functions to slimhttp.
//
// Only closures hold values of net/http's types here. If a field or a method of ours had such a
// type, Ebitengine's use of reflection would make the linker keep nearly all of that package.
func (c *Config) hooks() (h hooks) {
	if prepare := c.Prepare; prepare != nil {
		h.prepare = func(req *slimhttp.Request) error {
			full := fullRequest(req)
			err := prepare(full)
			req.URL, req.Header = full.URL, slimhttp.Header(full.Header)
			return err
		}
	}
	if c.Client != nil && c.Client.Transport != nil {
		game := c.Client.Transport
		h.transport = roundTripFunc(func(req *slimhttp.Request) (*slimhttp.Response, error) {
			resp, err := game.RoundTrip(fullRequest(req)) //nolint:bodyclose // the stream does
			if err != nil {
				return nil, err
			}
			return &slimhttp.Response{
				StatusCode: resp.StatusCode, ProtoMajor: resp.ProtoMajor, Header: slimhttp.Header(resp.Header),
				Body: cmp.Or[io.ReadCloser](resp.Body, http.NoBody), ContentLength: resp.ContentLength,
			}, nil
		})
	}
	return h
}

func fullRequest(req *slimhttp.Request) *http.Request {
	return (&http.Request{Method: req.Method, URL: req.URL, Header: http.Header(req.Header)}).WithContext(req.Context())
}

type roundTripFunc func(*slimhttp.Request) (*slimhttp.Response, error)

func (f roundTripFunc) RoundTrip(req *slimhttp.Request) (*slimhttp.Response, error) { return f(req) }
