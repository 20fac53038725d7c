// Command hooks is a game that needs net/http: it signs its requests, and has a transport of its own.
package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/satchel/satchel/loader"
)

type marking struct{}

func (marking) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("X-Transport", "game")
	return http.DefaultTransport.RoundTrip(r)
}

func main() {
	l, err := loader.Open(loader.Config{
		IndexURL: "index.json", Header: http.Header{"X-Key": {"key"}}, HTTPClient: &http.Client{Transport: marking{}},
		PrepareRequest: func(r *http.Request) error {
			r.URL.RawQuery = "signed"
			return nil
		},
	})
	var text []byte
	if err == nil {
		text, err = l.Bytes(context.Background(), "greeting")
	}
	fmt.Printf("got %q, %v\n", text, err)
}
