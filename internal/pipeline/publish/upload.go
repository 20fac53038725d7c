package publish

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

const (
	// transfers is how many files move at once.
	transfers = 16

	// batchSize bounds the files whose upload to a folder a kill can undo.
	batchSize = 10_000
)

// sources reads from the built folder, if there is one, and else from the destination.
func (o Options) sources(from *destination.Folder) destination.Reader {
	if from == nil {
		return o.To
	}
	return destination.Either(from, o.To)
}

// missing returns the files of the ranges that the destination lacks and from can supply.
func (o Options) missing(ctx context.Context, from *destination.Folder, ranges []release.Range) ([]release.File, error) {
	advice := "it has been pruned or lost; build and publish that release again"
	if from != nil {
		advice = "run satchel build to repair " + from.String()
	}
	files, err := destination.Files(ctx, o.sources(from), ranges)
	if destination.IsLost(err) {
		return nil, fmt.Errorf("%w: %s", err, advice)
	}
	if err != nil {
		return nil, err
	}
	present, err := destination.Inventory(ctx, o.To)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(f release.File) bool { return present[f.Path].File == f })
	for _, f := range files {
		if from != nil {
			if _, err := os.Stat(from.Path(f.Path)); err == nil {
				continue
			}
		}
		return nil, fmt.Errorf("%s lacks %s: %s", o.To, f.Path, advice)
	}
	return files, nil
}

func (o Options) upload(ctx context.Context, from *destination.Folder, files []release.File) error {
	var total int64
	for _, f := range files {
		total += f.Size
	}
	var done atomic.Int64
	for batch := range slices.Chunk(files, batchSize) {
		err := parallel.Each(ctx, transfers, batch, func(ctx context.Context, f release.File) error {
			// A published file is cached for good, so a damaged one must never leave.
			if err := destination.CopyFile(ctx, io.Discard, from, f); err != nil {
				return fmt.Errorf("%w: run satchel build --rehash to repair it", err)
			}
			content, err := os.Open(from.Path(f.Path))
			if err != nil {
				return err
			}
			defer content.Close()
			if err = o.To.Put(ctx, f, content); err == nil && o.Progress != nil {
				o.Progress(done.Add(f.Size), total)
			}
			return err
		})
		if err == nil {
			err = o.To.Flush(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
