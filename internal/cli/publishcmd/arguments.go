package publishcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// wholeSite reads an argument that stands for all the channels of a site.
func wholeSite(arg string) (site.Location, error) {
	l, err := site.ParseLocation(arg)
	if err == nil && l.Channel != "" {
		err = fmt.Errorf("SITE is all of a site, not one channel: leave out %s", site.HeadPath(l.Channel))
	}
	if err != nil {
		return l, verb.Usage(err)
	}
	return l, nil
}

// builtHead returns the head to publish from a built folder: the one that the argument
// named, else that of the destination's channel, else that of live.
func builtHead(ctx context.Context, w io.Writer, from *site.Folder, named, destination string) (*release.Head, error) {
	if named != "" {
		return site.ReadHead(ctx, from, named)
	}
	live, liveErr := site.ReadHead(ctx, from, site.DefaultChannel)
	own, err := site.ReadHead(ctx, from, destination)
	if errors.Is(err, fs.ErrNotExist) {
		return live, liveErr
	}
	if err == nil && liveErr == nil && live.Published.After(own.Published) && !site.SameContent(live.Indexes, own.Indexes) {
		fmt.Fprintf(w, "warning: this publishes %s; to publish the later build, name %s\n",
			from.Path(site.HeadPath(destination)), from.Path(site.HeadPath(site.DefaultChannel)))
	}
	return own, err
}
