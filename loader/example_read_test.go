package loader_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"

	"github.com/satchel/satchel/loader"
)

func ExampleLoader_Bytes() {
	l, _, closeAll := openExample()
	defer closeAll()

	data, err := l.Bytes(context.Background(), "menu/play")
	fmt.Println(string(data), err)

	_, err = l.Bytes(context.Background(), "menu/paly")
	fmt.Println(errors.Is(err, fs.ErrNotExist), err)
	// Output:
	// Play <nil>
	// true unknown concept "menu/paly": did you mean "menu/play"?
}

// Open reads a part of an asset without holding all of it in memory.
func ExampleLoader_Open() {
	l, _, closeAll := openExample()
	defer closeAll()

	file, err := l.Open(context.Background(), "maps/forest")
	if err != nil {
		log.Panic(err)
	}
	defer file.Close()

	part := make([]byte, 3)
	if _, err := file.ReadAt(part, 1); err != nil {
		log.Panic(err)
	}
	fmt.Printf("%s, of %d bytes\n", part, file.Size())
	// Output: ree, of 5 bytes
}

// Path is for a library that takes the name of a file, such as a video player. It needs a cache on disk.
func ExampleLoader_Path() {
	host := startExampleHost()
	defer host.Close()
	dir, err := os.MkdirTemp("", "cache")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	l, err := loader.Open(loader.Config{IndexURL: host.URL("index.json"), CacheDir: dir})
	if err != nil {
		log.Panic(err)
	}
	defer l.Close()

	name, release, err := l.Path(context.Background(), "maps/forest")
	if err != nil {
		log.Panic(err)
	}
	defer release() // the file stays until then

	data, err := os.ReadFile(name)
	fmt.Println(string(data), err)
	// Output: trees <nil>
}

func ExampleLoader_FS() {
	l, _, closeAll := openExample()
	defer closeAll()
	files := l.FS()

	fmt.Println(fs.Glob(files, "maps/*")) // the index answers this, without a download
	data, err := fs.ReadFile(files, "maps/river")
	fmt.Println(string(data), err)
	// Output:
	// [maps/forest maps/river] <nil>
	// water <nil>
}

func ExampleLoader_CachedFS() {
	l, _, closeAll := openExample()
	defer closeAll()

	_, err := fs.ReadFile(l.CachedFS(), "maps/forest")
	fmt.Println("needs a download:", errors.Is(err, loader.ErrNotCached))

	if err := l.Prefetch(loader.Bundles("forest")).Wait(context.Background()); err != nil {
		log.Panic(err)
	}
	data, err := fs.ReadFile(l.CachedFS(), "maps/forest")
	fmt.Println(string(data), err)
	// Output:
	// needs a download: true
	// trees <nil>
}

func ExampleLoader_SetProfile() {
	l, _, closeAll := openExample()
	defer closeAll()

	for _, language := range []string{"de-AT", "fr"} { // there is no French, so that player gets English
		profile := l.Profile()
		profile.Language = language
		if err := l.SetProfile(profile); err != nil {
			log.Panic(err)
		}
		data, err := l.Bytes(context.Background(), "menu/play")
		fmt.Println(language, string(data), err)
	}
	// Output:
	// de-AT Spielen <nil>
	// fr Play <nil>
}

func ExampleLoader_SetOffline() {
	l, _, closeAll := openExample()
	defer closeAll()
	ctx := context.Background()

	l.SetOffline(true)
	_, err := l.Bytes(ctx, "maps/river")
	fmt.Println("offline:", errors.Is(err, loader.ErrOffline))

	l.SetOffline(false)
	data, err := l.Bytes(ctx, "maps/river")
	fmt.Println(string(data), err)
	// Output:
	// offline: true
	// water <nil>
}
