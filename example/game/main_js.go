package main

import (
	"context"
	"log"

	"github.com/satchel/satchel/loader"
)

func main() {
	// The index is relative to the page, and the cache is a name in the browser's storage.
	l, err := loader.Open(loaderConfig("content/live.json", "skypost", loadSettings()))
	if err != nil {
		log.Fatal(err)
	}
	if err := newGame(context.Background(), l, options{}).run(); err != nil {
		log.Fatal(err)
	}
}
