package main

import (
	"log"
	"time"

	"github.com/satchel/satchel/loader"
)

// checkEvery is how often the game looks for an update, while all is well.
const checkEvery = time.Minute

// updates looks for new releases, and downloads one when the player agrees. Its checks also
// tell whether the host answers.
type updates struct {
	loader *loader.Loader
	jobs   *loader.Scope

	checking bool
	checked  time.Time        // when the last check began, or zero to have one now
	failures int64            // the loader's count at that time
	basis    basis            // at that time
	err      error            // of the last check or download
	offer    *loader.Offer    // nil unless the player is being asked
	download *loader.Prefetch // nil unless the player has agreed
}

// A basis is what the size of an offer depends on: the profile, and what is kept.
type basis struct {
	language, quality string
	readyLevels       int
}

// update is called in every tick. It checks sooner if anything has failed since the last check
// began, and at once if the offer's size may have changed.
func (u *updates) update(readyLevels int) {
	profile := u.loader.Profile()
	now := basis{profile.Language, profile.Quality, readyLevels}
	if u.offer != nil && now != u.basis {
		u.checkNow()
	}
	stats, pause := u.loader.Stats(), checkEvery
	failures := stats.Failures + stats.FailedRefreshes
	if failures > u.failures || u.err != nil {
		pause = retryAfter
	}
	if !u.checking && u.download == nil && !stats.Offline && time.Since(u.checked) > pause {
		u.checking, u.checked, u.failures, u.basis = true, time.Now(), failures, now
		u.check()
	}
}

func (u *updates) checkNow() { u.checked = time.Time{} }

func (u *updates) check() {
	job := loader.Run(u.jobs, u.loader.CheckForUpdate, loader.Urgent)
	job.OnChange(func(offer *loader.Offer, err error) {
		if job.State() == loader.Released {
			return
		}
		job.Release()
		if u.err != nil && err == nil && !u.loader.Stats().Offline {
			u.loader.SetOffline(false) // the host is back: what has failed tries again at once
		}
		u.checking, u.offer, u.err = false, offer, err
		if offer != nil && offer.Files == 0 { // there is nothing to ask
			u.agree()
		}
	})
}

// agree downloads the offer. The scopes follow as soon as it is there.
func (u *updates) agree() {
	if u.offer == nil || u.download != nil {
		return
	}
	u.offer, u.download = nil, u.offer.Download()
	u.download.OnDone(func(err error) {
		u.offer, u.download = nil, nil
		if err != nil {
			log.Printf("updating: %v", err)
			u.checked, u.err = time.Now(), err // the next offer is for what is still missing
		}
	})
}
