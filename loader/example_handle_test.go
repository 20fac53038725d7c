package loader_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"time"

	"github.com/satchel/satchel/loader"
)

func ExampleLoad() {
	l, _, closeAll := openExample()
	defer closeAll()
	level := l.NewScope()
	defer level.Close()

	forest := loader.Load(level, "maps/forest", upperCase) // returns at once
	fmt.Println(forest.State())

	playUntil(l, func() bool { return forest.State() != loader.Pending })
	fmt.Println(forest.Get())
	// Output:
	// pending
	// TREES true
}

// A handle changes only inside Update, so its value never changes in the middle of a frame.
func ExampleLoader_Update() {
	l, _, closeAll := openExample()
	defer closeAll()
	level := l.NewScope()
	defer level.Close()

	forest := loader.Load(level, "maps/forest", upperCase)
	if _, err := forest.Wait(context.Background()); err != nil {
		log.Panic(err)
	}
	fmt.Println("decoded, before Update:", forest.State())

	for forest.State() == loader.Pending {
		l.Update(2 * time.Millisecond) // a game calls it once in each tick
	}
	fmt.Println("after Update:", forest.State())
	// Output:
	// decoded, before Update: pending
	// after Update: ready
}

func ExampleHandle_Or() {
	l, _, closeAll := openExample()
	defer closeAll()
	menu := l.NewScope()
	defer menu.Close()

	label := loader.Load(menu, "menu/play", upperCase).Or("...")
	fmt.Println(label.Get())

	playUntil(l, func() bool { return label.State() != loader.Pending })
	fmt.Println(label.Get())
	// Output:
	// ... false
	// PLAY true
}

// Wait is for a loading goroutine, or for a program that has no game loop.
func ExampleHandle_Wait() {
	l, _, closeAll := openExample()
	defer closeAll()
	level := l.NewScope()
	defer level.Close()

	fmt.Println(loader.Load(level, "maps/forest", upperCase).Wait(context.Background()))
	// Output: TREES <nil>
}

func ExampleHandle_Err() {
	l, _, closeAll := openExample()
	defer closeAll()
	level := l.NewScope()
	defer level.Close()

	desert := loader.Load(level, "maps/desert", upperCase)
	playUntil(l, func() bool { return desert.State() != loader.Pending })

	fmt.Println(desert.State(), errors.Is(desert.Err(), fs.ErrNotExist))
	// Output: failed true
}

// In a scope made with Follow, a handle gets a new value when the player changes the language.
func ExampleHandle_OnChange() {
	l, _, closeAll := openExample()
	defer closeAll()
	menu := l.NewScope(loader.Follow)
	defer menu.Close()

	changes := 0
	loader.Load(menu, "menu/play", upperCase).OnChange(func(text string, err error) {
		fmt.Println(text, err) // this runs inside Update, so it may use the game's state
		changes++
	})
	playUntil(l, func() bool { return changes >= 1 })

	if err := l.SetProfile(loader.Profile{Language: "de"}); err != nil {
		log.Panic(err)
	}
	playUntil(l, func() bool { return changes >= 2 })
	// Output:
	// PLAY <nil>
	// SPIELEN <nil>
}

// Release frees one value while its scope stays open.
func ExampleHandle_Release() {
	l, _, closeAll := openExample()
	defer closeAll()
	world := l.NewScope()
	defer world.Close()

	forest := loader.Load(world, "maps/forest", upperCase)
	river := loader.Load(world, "maps/river", upperCase)
	playUntil(l, func() bool { return world.Ready() || world.Err() != nil })

	forest.Release()
	fmt.Println(forest.State(), river.State())
	// Output: released ready
}

// Run does the game's own heavy work on the pool that also runs the decoders.
func ExampleRun() {
	l, _, closeAll := openExample()
	defer closeAll()
	level := l.NewScope()
	defer level.Close()

	length := loader.Run(level, func(ctx context.Context) (int, error) {
		data, err := l.Bytes(ctx, "maps/river") // with the job's context, this wait frees the worker
		return len(data), err
	})
	playUntil(l, func() bool { return length.State() != loader.Pending })

	fmt.Println(length.Get())
	// Output: 5 true
}
