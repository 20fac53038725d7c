// Command reader is a game with no engine. It loads the concepts in the page's query
// "together" at once, then those in "single" one by one, and logs their digests. The query
// may also give a "quota", and have it "keep" everything or "clear" the cache.
package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"log"
	"net/url"
	"strconv"
	"syscall/js"

	"github.com/satchel/satchel/loader"
)

// version is set by the linker.
var version string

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
	quota, _ := strconv.ParseInt(query.Get("quota"), 10, 64)
	l := must(loader.Open(loader.Config{IndexURL: "content/live.json", CacheDir: "reader", PublicKeys: query["key"], Quota: quota}))
	fmt.Println("version", version)
	if query.Has("refresh") {
		check(l.Refresh(ctx))
	}
	fmt.Println("everything was kept:", must(l.Kept(ctx)).All)
	if query.Has("keep") {
		check(l.Keep(loader.Everything()).Wait(ctx))
		fmt.Println("bytes kept:", must(l.Usage(ctx)).KeptBytes)
	}
	scope := l.NewScope()
	for _, concept := range query["together"] {
		loader.Load(scope, concept, whole)
	}
	for _, concept := range append(query["together"], query["single"]...) {
		fmt.Printf("%s is %x\n", concept, sha256.Sum256(must(loader.Load(scope, concept, whole).Wait(ctx))))
	}
	if query.Has("clear") {
		must(l.Clear(ctx))
	}
	check(l.Close())
	fmt.Println("all is stored")
}
