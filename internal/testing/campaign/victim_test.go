//go:build !js

package campaign

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"

	"github.com/satchel/satchel/loader"
)

// victimVariable turns the test binary into a player that is about to be killed.
const victimVariable = "SATCHEL_CAMPAIGN_VICTIM"

type orders struct {
	URL, Dir string
	Kind     kind
	Quota    int64
	Keyless  bool     // it only refreshes, and does not unlock
	Streams  []string // concepts to read as streams, before the prefetches
	Bundles  []string // to prefetch in turn, after a refresh
	Keep     string   // the one of them to keep, if not keptBundle; the victim then ends by printing the bytes received

	JanitorSeed uint64 // if not 0, it fetches and deletes at random until it is killed
}

func (o orders) config() loader.Config {
	c := configure(o.URL, o.Kind, o.Dir)
	c.Quota = o.Quota
	return c
}

func (o orders) unlock(ctx context.Context, l *loader.Loader) error {
	if o.Keyless {
		return nil
	}
	return o.Kind.unlock(ctx, l)
}

// A victim prints these lines, the second and third followed by a bundle's name.
const (
	saidStarted = "started"
	saidBegun   = "begun "
	saidFetched = "fetched "
	saidClosed  = "closed"
	saidTidied  = "tidied"
)

func runVictim(text string) (status int) {
	var o orders
	err := json.Unmarshal([]byte(text), &o)
	if err == nil {
		err = o.carryOut()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	_, _ = io.Copy(io.Discard, os.Stdin) // until it is killed, or the test has gone
	return 0
}

func (o orders) carryOut() error {
	ctx := context.Background()
	fmt.Println(saidStarted)
	l, err := loader.Open(o.config())
	if err != nil {
		return err
	}
	if err := errors.Join(l.Refresh(ctx), o.unlock(ctx, l)); err != nil {
		return err
	}
	for _, concept := range o.Streams {
		f, err := l.Open(ctx, concept, loader.Stream)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.Discard, f)
		if err = errors.Join(err, f.Close()); err != nil {
			return err
		}
	}
	if o.JanitorSeed != 0 {
		return tidyForever(ctx, l, rand.New(rand.NewPCG(o.JanitorSeed, 0)))
	}
	for _, bundle := range o.Bundles {
		fetch := l.Prefetch
		if bundle == cmp.Or(o.Keep, keptBundle) {
			fetch = l.Keep
		}
		fmt.Println(saidBegun + bundle)
		if err := fetch(loader.Bundles(bundle)).Wait(ctx); err != nil {
			return err
		}
		fmt.Println(saidFetched + bundle)
	}
	if err := l.Close(); err != nil {
		return err
	}
	fmt.Println(saidClosed)
	if o.Keep != "" {
		fmt.Println(l.Stats().Bytes)
	}
	return nil
}

// tidyForever answers each line of its input once it has made another step.
func tidyForever(ctx context.Context, l *loader.Loader, dice *rand.Rand) error {
	asks := make(chan struct{}, 1)
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			asks <- struct{}{}
		}
		os.Exit(0) // the test has gone
	}()
	for {
		var err error
		asked, bundle := len(asks) > 0, loader.Bundles(bundles[dice.IntN(len(bundles))])
		switch dice.IntN(5) {
		case 0:
			_, err = l.Clear(ctx)
		case 1:
			_, err = l.Collect(ctx)
		case 2:
			_, err = l.Remove(ctx, bundle)
		default:
			err = l.Prefetch(bundle).Wait(ctx)
		}
		if err != nil && !errors.Is(err, loader.ErrDiskFull) {
			return err
		}
		if asked {
			<-asks
			fmt.Println(saidTidied)
		}
	}
}
