package playercmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/loader"
)

type prefetcher struct {
	*player
	keep, asJSON, dryRun bool

	progress loader.Progress // at the end
	release  uint64          // of the index, if it has a number
}

func prefetchVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prefetch --index URL --cache DIR [--keep] (--all | BUNDLE...)",
		Short: "Download bundles into a cache",
		Long: `Prefetch downloads the variants that a player gets, for bundles in the order given.
It resumes where an earlier run stopped. An asset that fails does not stop the others.`,
		Example: "  satchel prefetch --index https://cdn.example/live.json --cache cache --keep menu forest",
	}
	p := &prefetcher{player: newPlayer(cmd)}
	f := cmd.Flags()
	all := p.selectBundles(cmd)
	f.BoolVar(&p.keep, "keep", false, "keep the content playable offline, across updates too")
	f.BoolVar(&p.dryRun, "dry-run", false, "only say how much is missing")
	f.BoolVar(&p.asJSON, "json", false, `print progress to stdout as lines of JSON; the last has "done": true`)
	f.StringVar(&p.limit, "bandwidth", "", "limit the download to a `rate`, such as 2MB or 10Mbit, a second")
	f.IntVar(&p.config.Connections, "connections", 0, "downloads at once (default 16, and more small ones over HTTP/2)")
	cmd.RunE = func(cmd *cobra.Command, bundles []string) error {
		defer saveMemory()()
		p.needsNewest, p.onlyLooks = true, p.dryRun
		content, unstoredIndex := loader.Content{Bundles: bundles, All: *all}, ""
		err := p.run(cmd, func(ctx context.Context) error {
			p.preferKept(content)
			p.release = p.probe.Release()
			if p.dryRun {
				return p.measure(ctx, cmd, content)
			}
			if p.Stats().Volatile {
				unstoredIndex = p.newestIndex().ID
				return nil
			}
			return p.download(ctx, cmd, content)
		})
		if err == nil && unstoredIndex != "" {
			err = p.checkUnwritable(cmd, content, unstoredIndex)
		}
		if !p.asJSON || p.dryRun {
			return err
		}
		line := progressLine{Progress: p.progress, Release: p.release}
		line.Done = true
		if err != nil {
			line.Error = err.Error()
		}
		return errors.Join(err, json.NewEncoder(cmd.OutOrStdout()).Encode(line))
	}
	return cmd
}

func (p *prefetcher) measure(ctx context.Context, cmd *cobra.Command, content loader.Content) error {
	missing, err := p.Missing(ctx, content)
	if err != nil {
		return err
	}
	if p.asJSON {
		return json.NewEncoder(cmd.OutOrStdout()).Encode(struct {
			loader.Shortfall
			Release uint64 `json:"release,omitempty"`
		}{missing, p.release})
	}
	unsized := ""
	if missing.Unsized > 0 {
		unsized = fmt.Sprintf(", not counting %d of unknown size", missing.Unsized)
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "missing: %s, %s%s\n", units.Count(missing.Files, "file"), units.Bytes(missing.Bytes), unsized)
	return err
}

// A progressLine is one line of --json.
type progressLine struct {
	loader.Progress
	Release uint64 `json:"release,omitempty"`
	Error   string `json:"error,omitempty"`
}

func (p *prefetcher) download(ctx context.Context, cmd *cobra.Command, content loader.Content) error {
	start, begin := time.Now(), p.Prefetch
	if p.keep {
		begin = p.Keep
	}
	job := begin(content)
	defer context.AfterFunc(ctx, job.Cancel)()
	p.show(job, json.NewEncoder(cmd.OutOrStdout()))

	progress, err := job.Progress(), job.Err()
	if ctx.Err() != nil && err != nil {
		err = errors.New("interrupted; the next run resumes")
	} else if progress.Failed > 0 {
		err = fmt.Errorf("%d of %s failed:\n%w", progress.Failed, units.Count(progress.TotalFiles, "file"), err)
	}
	p.progress = progress
	if err == nil && !p.asJSON {
		cmd.PrintErrf("fetched %s (%s) in %v; %d cached already\n", units.Count(progress.Files-progress.Unchanged, "file"),
			units.Bytes(progress.Bytes), time.Since(start).Round(time.Millisecond), progress.Cached+progress.Unchanged)
	}
	return err
}

// show draws progress until the job is done.
func (p *prefetcher) show(job *loader.Prefetch, lines *json.Encoder) {
	var bar *verb.Bar
	var last loader.Progress
	for ticks := time.Tick(200 * time.Millisecond); ; {
		select {
		case <-job.Done():
			if bar != nil {
				bar.Close()
			}
			return
		case <-ticks:
		}
		now := job.Progress()
		if !now.Planned || now.Done || now == last {
			continue
		}
		last = now
		if p.asJSON {
			_ = lines.Encode(progressLine{Progress: now, Release: p.release}) // the last line reports a broken pipe
			continue
		}
		if bar == nil {
			bar = verb.NewBar("prefetch", now.Sized)
		}
		if now.Sized {
			bar.Set(now.Bytes, now.TotalBytes)
		} else {
			bar.Set(int64(now.Files+now.Failed), int64(now.TotalFiles))
		}
	}
}
