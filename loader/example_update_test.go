package loader_test

import (
	"context"
	"fmt"
	"log"

	"github.com/satchel/satchel/loader"
)

func ExampleLoader_Refresh() {
	l, host, closeAll := openExample()
	defer closeAll()
	ctx := context.Background()

	data, err := l.Bytes(ctx, "maps/forest")
	fmt.Println(string(data), err)

	publishForest(host, "snow")
	if err := l.Refresh(ctx); err != nil {
		log.Print(err) // the game can continue with the index that it has
	}
	data, err = l.Bytes(ctx, "maps/forest")
	fmt.Println(string(data), err)
	// Output:
	// trees <nil>
	// snow <nil>
}

// With manual activation, the game chooses the moment at which an update takes effect.
func ExampleLoader_Activate() {
	host := startExampleHost()
	defer host.Close()
	l, err := loader.Open(loader.Config{IndexURL: host.URL("index.json"), Activation: loader.Manual})
	if err != nil {
		log.Panic(err)
	}
	defer l.Close()
	ctx := context.Background()
	printForest := func(when string) {
		data, err := l.Bytes(ctx, "maps/forest")
		fmt.Println(when, string(data), err)
	}
	printForest("at the start:") // the very first index needs no Activate

	publishForest(host, "snow")
	if err := l.Refresh(ctx); err != nil {
		log.Panic(err)
	}
	printForest("after Refresh:")

	if next, ok := l.PendingIndex(); ok {
		if err := l.Activate(next.ID); err != nil {
			log.Panic(err)
		}
	}
	printForest("after Activate:")
	// Output:
	// at the start: trees <nil>
	// after Refresh: trees <nil>
	// after Activate: snow <nil>
}

// Two peers compare fingerprints before a match, to be sure that they have the same bytes.
func ExampleLoader_Fingerprint() {
	l, _, closeAll := openExample()
	defer closeAll()
	peer, peersHost, closePeer := openExample()
	defer closePeer()
	ctx, maps := context.Background(), loader.Concepts("maps/forest", "maps/river")

	publishForest(peersHost, "snow")
	if err := peer.Refresh(ctx); err != nil {
		log.Panic(err)
	}

	mine, err := l.Fingerprint(ctx, maps)
	if err != nil {
		log.Panic(err)
	}
	theirs, err := peer.Fingerprint(ctx, maps)
	if err != nil {
		log.Panic(err)
	}
	if mine.Sum != theirs.Sum {
		fmt.Println("these differ:", mine.Diff(theirs))
	}
	// Output: these differ: [maps/forest]
}
