package loader_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"strings"
	"time"

	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/loadertest"
)

// startExampleHost starts a host that stands in for a CDN. It has a text in two
// languages, and the bundle "forest".
func startExampleHost() *loadertest.Origin {
	host := loadertest.NewOrigin()
	host.Put("en/play.txt", []byte("Play"))
	host.Put("de/play.txt", []byte("Spielen"))
	host.Put("river.txt", []byte("water"))
	publishForest(host, "trees")
	return host
}

// publishForest publishes an index in which the concept "maps/forest" has that content.
func publishForest(host *loadertest.Origin, content string) {
	host.Put(content+".txt", []byte(content))
	host.Put("index.json", fmt.Appendf(nil, `[
		{"concept": "menu/play", "concrete-asset": [
			{"lang": "en", "asset": "en/play.txt"},
			{"lang": "de", "asset": "de/play.txt"}]},
		{"concept": "maps/forest", "concrete-asset": "%s.txt", "size": %d, "bundle": "forest"},
		{"concept": "maps/river", "concrete-asset": "river.txt", "size": 5}
	]`, content, len(content)))
}

// openExample opens a loader for a British player on a new example host, and waits for
// the index. Its cache is in memory.
func openExample() (l *loader.Loader, host *loadertest.Origin, closeAll func()) {
	host = startExampleHost()
	l, err := loader.Open(loader.Config{IndexURL: host.URL("index.json"), Profile: loader.Profile{Language: "en-GB"}})
	if err != nil {
		log.Panic(err)
	}
	if err := l.Refresh(context.Background()); err != nil {
		log.Panic(err)
	}
	return l, host, func() {
		_ = l.Close() // a cache in memory has nothing to save
		host.Close()
	}
}

// upperCase is a decoder. A game's decoders make textures and sounds.
var upperCase = loader.DecodeFunc(func(r io.Reader) (string, error) {
	data, err := io.ReadAll(r)
	return strings.ToUpper(string(data)), err
})

// playUntil stands in for a game loop. It calls Update once in each tick until done reports true.
func playUntil(l *loader.Loader, done func() bool) {
	for ticks := time.Tick(time.Millisecond); !done(); <-ticks {
		l.Update(2 * time.Millisecond)
	}
}

// A game opens one loader, loads each screen through a scope, and calls Update in every tick.
func Example() {
	host := startExampleHost()
	defer host.Close()

	l, err := loader.Open(loader.Config{
		IndexURL: host.URL("index.json"),
		Profile:  loader.Profile{Language: "de-AT"},
		// A real game also sets CacheDir, so that downloads last beyond this run.
	})
	if err != nil {
		log.Panic(err)
	}
	defer l.Close()

	menu := l.NewScope()
	defer menu.Close()
	label := loader.Load(menu, "menu/play", upperCase)

	for range time.Tick(time.Second / 60) { // the game loop
		l.Update(2 * time.Millisecond)
		if err := menu.Err(); err != nil {
			log.Panic(err)
		}
		if text, ready := label.Get(); ready {
			fmt.Println(text)
			break
		}
	}
	// Output: SPIELEN
}
