package destination

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/satchel/satchel/internal/format/release"
)

// A numbered reader gives the release of that number as a channel's head. It lists nothing, so a web
// host will do, if that serves the history.
type numbered struct {
	Reader
	channel  string
	sequence uint64
}

func (n numbered) Open(ctx context.Context, f release.File) (io.ReadCloser, error) {
	if f.Path != HeadPath(n.channel) {
		return n.Reader.Open(ctx, f)
	}
	head, err := n.head(ctx)
	return io.NopCloser(bytes.NewReader(head)), err
}

func (n numbered) head(ctx context.Context) ([]byte, error) {
	data, err := readSmall(ctx, n.Reader, RecordPath(n.channel, n.sequence))
	if err == nil {
		var file recordFile
		file, _, err = decodeRecord(n, RecordPath(n.channel, n.sequence), data)
		data = file.Head
	} else if errors.Is(err, fs.ErrNotExist) { // the newest may have no record yet
		data, err = readSmall(ctx, n.Reader, HeadPath(n.channel))
	}
	if err != nil {
		return nil, err
	}
	if head, err := release.DecodeHead(data); err == nil && head.Sequence != n.sequence {
		return nil, fmt.Errorf("channel %q at %s has no such release as %d: satchel history lists those that it keeps, and a web host must serve %s",
			n.channel, n, n.sequence, historyFolder)
	}
	return data, nil
}
