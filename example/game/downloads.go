package main

import (
	"errors"
	"log"
	"time"

	"github.com/satchel/satchel/loader"
)

// retryAfter is how long a failed round of downloads rests.
const retryAfter = 3 * time.Second

// downloads brings the levels into the cache, one after another, ahead of the player.
//
// It uses Keep, and not Prefetch, because a level that shows as ready must stay playable. A
// new release then takes over only once its form of every kept level has arrived. After a
// mere prefetch it would take over at once, and a changed level would need the network again.
type downloads struct {
	loader *loader.Loader
	levels [levelCount]download

	indexID string
	active  *loader.Prefetch // nil between rounds
	next    int              // the place in levels of the one that is active, or comes next
	retryAt time.Time        // zero unless a level failed
}

// A download is what the screen shows of a level's way to the player.
type download struct {
	fraction float64
	arrived  bool
	err      error
}

// restart checks every level again. What is cached already costs no request.
func (d *downloads) restart() {
	if d.active != nil {
		d.active.Cancel()
	}
	d.active, d.next, d.retryAt = nil, 0, time.Time{}
}

func (d *downloads) update() {
	// A prefetch stays with the index that it began on, so a new release needs new ones.
	if info, ok := d.loader.Index(); ok && info.ID != d.indexID {
		d.indexID, d.levels = info.ID, [levelCount]download{}
		d.restart()
	}
	switch {
	case d.active != nil:
		d.poll()
	case d.next < levelCount:
		d.active = d.loader.Keep(loader.Bundles(levelName(d.next+1)), loader.Background)
	case !d.retryAt.IsZero() && time.Now().After(d.retryAt):
		d.restart()
	}
}

// err returns why levels have failed in their last attempt.
func (d *downloads) err() (err error) {
	for _, level := range d.levels {
		err = errors.Join(err, level.err)
	}
	return err
}

func (d *downloads) poll() {
	level, progress := &d.levels[d.next], d.active.Progress()
	if progress.Fraction() > level.fraction {
		level.fraction, level.err = progress.Fraction(), nil
	}
	select {
	case <-d.active.Done():
	default:
		return
	}
	level.err = d.active.Err()
	if level.err != nil {
		level.fraction, d.retryAt = 0, time.Now().Add(retryAfter)
	} else if !level.arrived {
		level.arrived = true
		log.Printf("level %d ready", d.next+1)
	}
	d.active = nil
	d.next++
}
