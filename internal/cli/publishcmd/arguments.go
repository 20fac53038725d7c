package publishcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// wholeDestination reads an argument that stands for all the channels of a destination.
func wholeDestination(arg string) (destination.Location, error) {
	l, err := destination.ParseLocation(arg)
	if err == nil && l.Channel != "" {
		err = fmt.Errorf("SITE is a whole destination, not one channel: leave out %s", destination.HeadPath(l.Channel))
	}
	if err != nil {
		return l, verb.Usage(err)
	}
	return l, nil
}

// builtHead returns the head to publish from a built folder: the one that the argument
// named, else that of the destination's channel, else that of live. It does not
// pass over a later build.
func builtHead(ctx context.Context, from *destination.Folder, named destination.Location, channel string) (*release.Head, error) {
	if named.Channel != "" || named.Release != 0 {
		named.Channel = cmp.Or(named.Channel, destination.DefaultChannel)
		return destination.ReadHead(ctx, named.At(from), named.Channel)
	}
	live, liveErr := destination.ReadHead(ctx, from, destination.DefaultChannel)
	own, err := destination.ReadHead(ctx, from, channel)
	if errors.Is(err, fs.ErrNotExist) {
		return live, liveErr
	}
	if err == nil && liveErr == nil && live.Published.After(own.Published) && !destination.SameContent(live.Indexes, own.Indexes) {
		return nil, fmt.Errorf("%s is older than %s: name the one to publish in place of the folder",
			from.Path(destination.HeadPath(channel)), from.Path(destination.HeadPath(destination.DefaultChannel)))
	}
	return own, err
}
