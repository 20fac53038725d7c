// Command reader is a game with no engine. It loads the concepts in the page's query
// "together" at once, then those in "single" one by one, and logs their digests.
package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/url"
	"syscall/js"

	"github.com/satchel/satchel/loader"
)

var whole = loader.DecodeFunc(io.ReadAll)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	ctx, query := context.Background(), must(url.Parse(js.Global().Get("location").Get("href").String())).Query()
	l := must(loader.Open(loader.Config{IndexURL: "content/live.json", CacheDir: "reader", PublicKeys: query["key"]}))
	if query.Has("refresh") {
		check(l.Refresh(ctx))
	}
	scope := l.NewScope()
	for _, concept := range query["together"] {
		loader.Load(scope, concept, whole)
	}
	for _, concept := range append(query["together"], query["single"]...) {
		fmt.Printf("%s is %x\n", concept, sha256.Sum256(must(loader.Load(scope, concept, whole).Wait(ctx))))
	}
	check(l.Close())
	fmt.Println("all is stored")
}
