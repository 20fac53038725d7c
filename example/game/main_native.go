//go:build !js

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/satchel/satchel/example/game/origin"
	"github.com/satchel/satchel/loader"
)

var (
	indexURL  = flag.String("index", "", "play the release at this `URL`, in place of the built-in origin")
	devURL    = flag.String("dev", "", "follow the satchel dev server at this `URL`, and open the console")
	sourceDir = flag.String("write-source", "", "write the assets into a new folder `DIR`, for satchel dev, and exit")
	cacheDir  = flag.String("cache", "", "keep the cache in `DIR` (default: a new one in each run, so that levels are seen to arrive)")
	bandwidth = flag.Int64("bandwidth", 200_000, "the built-in origin's `BYTES` a second, or 0 for no limit")
	modsDir   = flag.String("mods", "mods", "files in `DIR` replace the assets of the same names")
	mute      = flag.Bool("mute", false, "play no sound")
)

func main() {
	answerSoundCheck()
	flag.Parse()
	if flag.NArg() > 0 || *indexURL != "" && *devURL != "" || *bandwidth < 0 {
		fmt.Fprintln(os.Stderr, "The game takes only flags, either -index or -dev, and no negative -bandwidth.")
		flag.Usage()
		os.Exit(2)
	}
	do := play
	if *sourceDir != "" {
		do = writeSource
	}
	if err := do(); err != nil {
		log.Fatal(err)
	}
}

func play() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	o := options{mute: *mute}
	config := loaderConfig(*indexURL, *cacheDir, loadSettings())
	config.Overrides = []fs.FS{os.DirFS(*modsDir)}
	if !o.mute && !hasSoundDevice(ctx) {
		log.Print("no sound device: playing without sound")
		o.mute = true
	}

	// A real game would use a folder under os.UserCacheDir.
	if config.CacheDir == "" {
		if config.CacheDir, err = os.MkdirTemp("", "skypost-cache-"); err != nil {
			return err
		}
		defer os.RemoveAll(config.CacheDir)
	}

	switch {
	case *devURL != "":
		if config.IndexURL, err = devIndexURL(*devURL); err != nil {
			return err
		}
		config.Watch, config.Activation, o.showProblems = true, loader.Automatic, true
	case *indexURL == "":
		server, err := origin.Start(*bandwidth, func(err error) { log.Printf("building the content: %v", err) })
		if err != nil {
			return err
		}
		defer server.Close()
		config.IndexURL = server.IndexURL
		o.publish = func(theme string) error { return server.Publish(origin.Theme(theme)) }
	}

	l, err := loader.Open(config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	g := newGame(ctx, l, o)
	if *devURL != "" {
		server, err := openConsole(g)
		if err != nil {
			return err
		}
		defer server.Close()
	}
	return g.run()
}
