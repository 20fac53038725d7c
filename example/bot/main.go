// Bot is a headless prefetcher: it keeps bundles, or everything, in a cache.
//
//	go run ./example/bot https://cdn.example/live.json ./cache forest caves
//
// A fleet of bots can share one cache, and then downloads each file only once:
//
//	for i in $(seq 50); do bot https://cdn.example/live.json ./cache forest & done; wait
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/satchel/satchel/loader"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: bot INDEX-URL CACHE-DIR [BUNDLE...]")
	}
	log.SetPrefix(fmt.Sprintf("bot %d: ", os.Getpid()))
	if err := run(os.Args[1], os.Args[2], os.Args[3:]); err != nil {
		log.Fatal(err)
	}
}

func run(url, dir string, bundles []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	l, err := loader.Open(loader.Config{IndexURL: url, CacheDir: dir})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, l.Close()) }() // keeps partial downloads for the next run

	if err := l.Refresh(ctx); err != nil {
		log.Print(err) // a cached index will do
	}
	job := l.Keep(loader.Content{Bundles: bundles, All: len(bundles) == 0})
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ticks:
			log.Printf("%3.0f%%", 100*job.Progress().Fraction())
		case <-ctx.Done():
			return ctx.Err()
		case <-job.Done():
			p := job.Progress()
			// In a fleet, most files arrive through other bots, and cost this one no bytes.
			log.Printf("%d files arrived, %d cached already, %d failed; this bot received %d bytes", p.Files, p.Cached, p.Failed, l.Stats().Bytes)
			return job.Err()
		}
	}
}
