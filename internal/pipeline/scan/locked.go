package scan

import (
	"errors"
	"os"
	"slices"

	"github.com/satchel/satchel/internal/pipeline/config"
)

// HasLockedBundle reports whether a source folder's manifest has a locked bundle.
func HasLockedBundle(source string) bool {
	p := &Planner{root: resolve(source)}
	p.readManifest()
	return slices.ContainsFunc(p.manifest.Bundles, func(b config.Bundle) bool { return b.Locked })
}

// RemoveState deletes what planners have left in their [Options.State].
func RemoveState(state string) error {
	p := &Planner{options: Options{State: state}}
	return errors.Join(os.RemoveAll(p.digestsPath()), os.RemoveAll(p.cacheFolder()))
}
