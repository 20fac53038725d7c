package playercmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/loader"
)

// checkUnwritable stands in for a prefetch into a folder that cannot be written, and succeeds
// if there is nothing to write. It opens the cache afresh, since the loader that has just
// closed may have had the newest index, and what changed with it, only in memory.
func (p *prefetcher) checkUnwritable(cmd *cobra.Command, content loader.Content, newestIndex string) error {
	p.config.Offline = true
	err := p.run(cmd, func(ctx context.Context) error {
		if p.newestIndex().ID != newestIndex {
			return errors.New("it has an older index")
		}
		missing, err := p.Missing(ctx, content)
		if err != nil {
			return err
		} else if missing.Files > 0 {
			return fmt.Errorf("it lacks %s", units.Count(missing.Files, "file"))
		}
		return p.download(ctx, cmd, content)
	})
	if errors.Is(err, loader.ErrOffline) {
		err = errors.New("it has no index for this URL")
	}
	if err != nil {
		return fmt.Errorf("the cache's folder cannot be written, and %w", err)
	}
	return nil
}

func (p *player) newestIndex() loader.IndexInfo {
	info, ok := p.PendingIndex()
	if !ok {
		info, _ = p.Index()
	}
	return info
}
