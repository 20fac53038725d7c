//go:build js

// Game follows the server that its argument names, and shows one concept as the page's title.
package main

import (
	"io"
	"log"
	"os"
	"syscall/js"
	"time"

	"github.com/satchel/satchel/loader"
)

func main() {
	l, err := loader.Open(loader.Config{IndexURL: os.Args[1], CacheDir: "game", Watch: true})
	if err != nil {
		log.Fatal(err)
	}
	loader.Load(l.NewScope(), "title.txt", loader.DecodeFunc(io.ReadAll)).OnChange(func(title []byte, _ error) {
		js.Global().Get("document").Set("title", string(title))
	})
	for range time.Tick(16 * time.Millisecond) {
		l.Update(2 * time.Millisecond)
	}
}
