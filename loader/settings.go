package loader

import (
	"errors"
	"fmt"
	"slices"

	"github.com/satchel/satchel/index"
)

// A Profile describes the player: language, quality, platform, and the game's own
// variables. An empty Language, Quality or Platform is detected.
type Profile = index.Profile

// Activation says when a newer index becomes the current one. The first index that
// a loader ever gets becomes current at once, in every mode.
type Activation int

const (
	// Automatic activates an index as soon as its core assets and the kept content are local.
	Automatic Activation = iota

	// Manual gets an index as ready as Automatic does, and then leaves it pending until
	// the game calls [Loader.Activate].
	Manual

	// Pinned never leaves the baked index, or without one the cached index. Files from
	// satchel bake --pin force this mode.
	Pinned

	// Ask looks for a newer index, and downloads none of its content until the game agrees:
	// see [Loader.CheckForUpdate]. Only a start after an early crash, or one that needs the index, does not ask.
	Ask
)

func (c *Config) validate() error {
	switch {
	case c.IndexURL == "" && c.Baked == nil:
		return errors.New("the configuration has neither IndexURL nor Baked")
	case c.CacheDir != "" && c.Store != nil:
		return errors.New("the configuration has both CacheDir and Store")
	case slices.Contains(c.Overrides, nil):
		return errors.New("the configuration has a nil file system among its Overrides")
	case c.Activation < Automatic || c.Activation > Ask:
		return fmt.Errorf("%d is not an Activation", c.Activation)
	case min(c.Quota, c.Bandwidth, c.MemoryBudget, int64(min(c.Connections, c.Attempts, c.Workers)), int64(min(c.RefreshEvery, c.StallTimeout))) < 0:
		return errors.New("the configuration has a negative size, count or time: zero means the default")
	}
	return c.Profile.Validate()
}
