// Command player stands for a shipped game. The compatibility test builds it against
// a released commit. It updates, keeps everything, and prints each concept's SHA-256.
package main

import (
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"time"

	"github.com/satchel/satchel/loader"
)

func main() {
	c := loader.Config{Profile: loader.Profile{Language: "de", User: "player"}}
	flag.StringVar(&c.IndexURL, "index", "", "the head's URL")
	flag.StringVar(&c.CacheDir, "cache", "", "the cache folder")
	flag.Func("key", "a public key", func(key string) error { c.PublicKeys = append(c.PublicKeys, key); return nil })
	flag.Func("baked", "a baked folder", func(dir string) error { c.Baked = os.DirFS(dir); return nil })
	flag.BoolVar(&c.Watch, "watch", false, "print each value of the concept \"watched\" instead, until one is \"end\"")
	flag.Parse()
	if err := play(context.Background(), c); err != nil {
		log.Fatal(err)
	}
}

func watch(l *loader.Loader) {
	ended := false
	loader.Load(l.NewScope(), "watched", loader.DecodeFunc(io.ReadAll)).OnChange(func(value []byte, _ error) {
		fmt.Printf("%s\n", value)
		ended = string(value) == "end"
	})
	for frames := time.Tick(time.Millisecond); !ended; <-frames {
		l.Update(time.Millisecond)
	}
}

func play(ctx context.Context, c loader.Config) error {
	l, err := loader.Open(c)
	if err != nil {
		return err
	}
	defer l.Close()
	if c.Watch {
		watch(l)
		return nil
	}
	if c.IndexURL != "" {
		if err := l.Refresh(ctx); err != nil {
			return err
		}
		if err := l.Keep(loader.Everything()).Wait(ctx); err != nil {
			return err
		}
	}
	files := l.CachedFS()
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, name)
		fmt.Printf("%s %x\n", name, sha256.Sum256(data))
		return err
	})
}
