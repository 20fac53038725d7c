package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall/js"

	"github.com/satchel/satchel/internal/base/jsbridge"
	"github.com/satchel/satchel/internal/base/pace"
	http "github.com/satchel/satchel/internal/base/slimhttp"
)

// fetchTransport sends requests through the browser's Fetch API. net/http's own way of doing so
// cannot set the cache mode or the referrer policy, and its body reads ignore the context.
type fetchTransport struct{}

func (fetchTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	if js.Global().Get("fetch").Type() != js.TypeFunction {
		return nil, lasting(errors.New("this JavaScript host has no fetch function"))
	}
	pace.Yield() // starting a fetch can take milliseconds, and a level starts many in one frame
	controller := js.Global().Get("AbortController").New()
	abort := func() { controller.Call("abort") }
	unhook := context.AfterFunc(req.Context(), abort)
	body := &fetchBody{close: func() {
		unhook()
		abort()
	}}
	answer, err := fetchOrExplain(req, controller.Get("signal"))
	if err == nil && answer.Get("type").String() == "opaqueredirect" {
		err = intercepted(errors.New("refused a redirect, as the browser would send the custom headers along: use Authorization or a signed URL"))
	}
	if err != nil {
		body.close()
		return nil, err
	}
	if stream := answer.Get("body"); stream.Truthy() {
		body.reader = stream.Call("getReader")
	} else {
		body.err = io.EOF
	}
	return newResponse(req, answer, body), nil
}

func fetchOptions(req *http.Request, signal js.Value) js.Value {
	options := js.Global().Get("Object").New()
	options.Set("method", req.Method)
	options.Set("signal", signal)
	options.Set("referrerPolicy", "no-referrer")
	options.Set("cache", "no-store") // the caller keeps its own copy
	if req.Method == http.MethodHead {
		options.Set("mode", "no-cors") // a probe needs only to know that something answered
	}
	headers := js.Global().Get("Array").New()
	for name, values := range req.Header {
		value := strings.Join(values, ", ")
		switch name {
		case "Cache-Control": // as a header it would need a preflight
			options.Set("cache", "no-cache")
			continue
		case "Range", "Authorization": // harmless, and dropped at another origin, respectively
		default:
			options.Set("redirect", "manual")
		}
		headers.Call("push", js.Global().Get("Array").New(name, value))
	}
	options.Set("headers", headers)
	return options
}

// fetchOrExplain tells a missing network from a missing CORS header, which Fetch reports alike.
func fetchOrExplain(req *http.Request, signal js.Value) (js.Value, error) {
	fetch := func(r *http.Request) (js.Value, error) {
		return jsbridge.AwaitCall(js.Global(), "fetch", r.URL.String(), fetchOptions(r, signal))
	}
	answer, err := fetch(req)
	if err == nil {
		return answer, nil
	}
	if page, cross := crossOrigin(req); cross && req.Method != http.MethodHead {
		if _, unreachable := fetch(&http.Request{Method: http.MethodHead, URL: req.URL}); unreachable == nil {
			// Once more, in case the network came back between the two.
			answer, err = fetch(req)
			if err == nil {
				return answer, nil
			}
			return answer, intercepted(corsError(req, page))
		}
	}
	return answer, &net.OpError{Op: "dial", Net: "fetch", Err: err}
}

func crossOrigin(req *http.Request) (page string, cross bool) {
	origin := js.Global().Get("origin")
	if origin.Type() != js.TypeString {
		return "", false
	}
	u, err := parseURL(origin.String())
	return origin.String(), err != nil || site(u) != site(req.URL)
}

func corsError(req *http.Request, page string) error {
	advice := fmt.Sprintf(`make it send "Access-Control-Allow-Origin: %s" (or *) with every answer, errors and redirects included`, page)
	for name := range req.Header {
		if name != "Range" && name != "Cache-Control" {
			advice += fmt.Sprintf(`, and answer OPTIONS with "Access-Control-Allow-Headers: %s"`, name)
		}
	}
	return fmt.Errorf("the host is reachable, but the browser blocked its answer (CORS): %s", advice)
}

func newResponse(req *http.Request, answer js.Value, body io.ReadCloser) *http.Response {
	resp := &http.Response{StatusCode: answer.Get("status").Int(), Header: http.Header{}, Body: body, Request: req}
	headers := answer.Get("headers")
	for _, name := range []string{"Content-Encoding", "Content-Length", "Content-Range", "Content-Type", "Date", "ETag", "Last-Modified", "Retry-After"} {
		if value := headers.Call("get", name); value.Type() == js.TypeString {
			resp.Header.Set(name, value.String())
		}
	}
	resp.ContentLength = parseCount(resp.Header.Get("Content-Length"))
	if resp.StatusCode == http.StatusPartialContent {
		return resp // browsers ask for ranges unencoded
	}
	// The browser has decoded the body, but Content-Length and ETag are of the encoded bytes. From
	// another origin it shows the length and hides the encoding, so that length is never trusted.
	encoding := resp.Header.Get("Content-Encoding")
	encoded := encoding != "" && encoding != "identity"
	if encoded || answer.Get("type").String() != "basic" {
		resp.ContentLength = -1
	}
	if tag := resp.Header.Get("ETag"); encoded && tag != "" {
		resp.Header.Set("ETag", "W/"+opaqueTag(tag))
	}
	if encoded {
		resp.Header.Del("Date") // so that Last-Modified does not count as strong either
	}
	resp.Header.Del("Content-Encoding")
	return resp
}

// A fetchBody copies straight from the browser's chunks into the caller's buffer. It needs no
// context: aborting a fetch rejects its promises.
type fetchBody struct {
	reader js.Value // a ReadableStreamDefaultReader
	chunk  js.Value // a Uint8Array
	left   int      // bytes in chunk
	owned  bool     // no other chunk shares its buffer
	err    error
	close  func()
}

func (b *fetchBody) Read(p []byte) (int, error) {
	for b.left == 0 {
		if b.err != nil {
			return 0, b.err
		}
		switch result, err := jsbridge.Await(b.reader.Call("read")); {
		case err != nil:
			b.err = err
		case result.Get("done").Bool():
			b.err = io.EOF
		default:
			b.chunk = result.Get("value")
			b.left = b.chunk.Length()
			b.owned = b.left == b.chunk.Get("buffer").Get("byteLength").Int()
		}
	}
	n := js.CopyBytesToGo(p, b.chunk)
	b.left -= n
	if b.left > 0 {
		b.chunk = b.chunk.Call("subarray", n)
	} else if b.owned {
		jsbridge.Free(b.chunk)
	}
	return n, nil
}

func (b *fetchBody) Close() error {
	b.close()
	return nil
}
