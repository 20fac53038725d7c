package loader_test

import (
	"context"
	"fmt"
	"log"

	"github.com/satchel/satchel/loader"
)

func ExampleLoader_Prefetch() {
	l, _, closeAll := openExample()
	defer closeAll()

	download := l.Prefetch(loader.Bundles("forest"))
	playUntil(l, func() bool { return download.Progress().Done }) // a game draws a progress bar meanwhile

	fmt.Printf("%.0f%% %v\n", 100*download.Progress().Fraction(), download.Err())
	// Output: 100% <nil>
}

// Missing lets a game ask the player before a large download.
func ExampleLoader_Missing() {
	l, _, closeAll := openExample()
	defer closeAll()

	missing, err := l.Missing(context.Background(), loader.Concepts("maps/forest", "maps/river"))
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(missing.Files, "files,", missing.Bytes, "bytes")
	// Output: 2 files, 10 bytes
}

// Kept content stays playable offline after an update, because the loader downloads its new
// version before it activates the new index.
func ExampleLoader_Keep() {
	l, host, closeAll := openExample()
	defer closeAll()
	ctx := context.Background()

	if err := l.Keep(loader.Bundles("forest")).Wait(ctx); err != nil {
		log.Panic(err)
	}
	publishForest(host, "snow")
	if err := l.Refresh(ctx); err != nil {
		log.Panic(err)
	}

	l.SetOffline(true)
	data, err := l.Bytes(ctx, "maps/forest")
	fmt.Println(string(data), err)
	// Output: snow <nil>
}

func ExampleLoader_Remove() {
	l, _, closeAll := openExample()
	defer closeAll()
	ctx, forest := context.Background(), loader.Bundles("forest")

	if err := l.Keep(forest).Wait(ctx); err != nil {
		log.Panic(err)
	}
	fmt.Println(l.Cached(ctx, forest))

	if _, err := l.Remove(ctx, forest); err != nil {
		log.Panic(err)
	}
	fmt.Println(l.Cached(ctx, forest))
	// Output:
	// true <nil>
	// false <nil>
}

// Collect spares the assets of the current and the previous index, so a rollback costs no download.
func ExampleLoader_Collect() {
	l, host, closeAll := openExample()
	defer closeAll()
	ctx := context.Background()

	if _, err := l.Bytes(ctx, "maps/forest"); err != nil {
		log.Panic(err)
	}
	for _, content := range []string{"snow", "flowers"} {
		publishForest(host, content)
		if err := l.Refresh(ctx); err != nil {
			log.Panic(err)
		}
		if _, err := l.Collect(ctx); err != nil {
			log.Panic(err)
		}
		usage, err := l.Usage(ctx)
		fmt.Println("assets in the cache:", usage.Objects, err)
	}
	// Output:
	// assets in the cache: 1 <nil>
	// assets in the cache: 0 <nil>
}
