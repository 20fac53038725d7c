//go:build !js

package campaign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/satchel/satchel/loader"
)

// victimVariable turns the test binary into a player that is about to be killed.
const victimVariable = "SATCHEL_CAMPAIGN_VICTIM"

type orders struct {
	URL, Dir string
	Kind     kind
	Quota    int64
	Streams  []string // concepts to read as streams, before the prefetches
	Bundles  []string // to prefetch in turn, after a refresh
}

func (o orders) config() loader.Config {
	c := configure(o.URL, o.Kind, o.Dir)
	c.Quota = o.Quota
	return c
}

// A victim prints these lines, the middle two followed by a bundle's name.
const (
	saidStarted = "started"
	saidBegun   = "begun "
	saidFetched = "fetched "
	saidClosed  = "closed"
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
	if err := l.Refresh(ctx); err != nil {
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
	for _, bundle := range o.Bundles {
		fetch := l.Prefetch
		if bundle == keptBundle {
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
	return nil
}
