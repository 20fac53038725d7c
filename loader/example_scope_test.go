package loader_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"

	"github.com/satchel/satchel/loader"
)

// A scope stays with the index that it first used, so a level never mixes two releases.
// One made with Follow moves to the new index.
func ExampleLoader_NewScope() {
	l, host, closeAll := openExample()
	defer closeAll()
	level, backdrop := l.NewScope(), l.NewScope(loader.Follow)
	defer level.Close()
	defer backdrop.Close()

	staying := loader.Load(level, "maps/forest", upperCase)
	following := loader.Load(backdrop, "maps/forest", upperCase)
	playUntil(l, func() bool { return staying.State() != loader.Pending && following.State() != loader.Pending })

	publishForest(host, "snow")
	if err := l.Refresh(context.Background()); err != nil {
		log.Panic(err)
	}
	playUntil(l, func() bool {
		text, _ := following.Get()
		return text != "TREES" || following.Err() != nil
	})

	fmt.Println(staying.Get())
	fmt.Println(following.Get())
	// Output:
	// TREES true
	// SNOW true
}

// A loading screen shows a scope's progress until the scope is ready or has an error.
func ExampleScope_Progress() {
	l, _, closeAll := openExample()
	defer closeAll()
	level := l.NewScope()
	defer level.Close()

	loader.Load(level, "maps/forest", upperCase)
	loader.Load(level, "maps/river", upperCase)
	fmt.Println(level.Progress())

	playUntil(l, func() bool { return level.Ready() || level.Err() != nil })
	fmt.Println(level.Progress())
	// Output:
	// 0 2
	// 2 2
}

// A load that failed because the host lacks the file does not try again until Retry is called.
func ExampleScope_Retry() {
	l, host, closeAll := openExample()
	defer closeAll()
	level := l.NewScope()
	defer level.Close()

	host.Remove("river.txt")
	river := loader.Load(level, "maps/river", upperCase)
	playUntil(l, func() bool { return river.State() != loader.Pending })
	fmt.Println("not on the host:", errors.Is(level.Err(), loader.ErrNotOnHost))

	host.Put("river.txt", []byte("water"))
	level.Retry() // the player has pressed "Try again"
	playUntil(l, level.Ready)
	fmt.Println(river.Get())
	// Output:
	// not on the host: true
	// WATER true
}

// In an open world, Focus stops the loads for places that the player has left.
func ExampleScope_Focus() {
	l, host, closeAll := openExample()
	defer closeAll()
	world := l.NewScope()
	defer world.Close()

	slowForest := host.Hold("trees.txt", 0) // so that the forest is still downloading below
	forest := loader.Load(world, "maps/forest", upperCase)
	river := loader.Load(world, "maps/river", upperCase)

	world.Focus([]string{"maps/river"}, nil) // the player needs the river now, and nothing soon
	playUntil(l, func() bool { return river.State() != loader.Pending })
	fmt.Println("forest:", forest.State(), "river:", river.State())

	slowForest.Release()
	world.Focus([]string{"maps/forest"}, nil) // the player turns back
	playUntil(l, func() bool { return forest.State() != loader.Pending })
	fmt.Println("forest:", forest.State(), "river:", river.State())
	// Output:
	// forest: pending river: ready
	// forest: ready river: ready
}

// A scope's file system reads the same release as the scope's handles, even after an update.
func ExampleScope_FS() {
	l, host, closeAll := openExample()
	defer closeAll()
	level := l.NewScope()
	defer level.Close()
	ctx := context.Background()

	if _, err := loader.Load(level, "maps/river", upperCase).Wait(ctx); err != nil {
		log.Panic(err)
	}
	publishForest(host, "snow")
	if err := l.Refresh(ctx); err != nil {
		log.Panic(err)
	}

	data, err := fs.ReadFile(level.FS(), "maps/forest")
	fmt.Println(string(data), err)
	// Output: trees <nil>
}

func ExampleScope_Close() {
	l, _, closeAll := openExample()
	defer closeAll()
	level := l.NewScope()

	forest := loader.Load(level, "maps/forest", upperCase)
	playUntil(l, func() bool { return forest.State() != loader.Pending })
	fmt.Println(forest.State())

	level.Close() // the player has left the level
	fmt.Println(forest.State())
	// Output:
	// ready
	// released
}
