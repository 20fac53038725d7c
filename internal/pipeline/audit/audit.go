// Package audit proves that a release is whole: that every concept resolves for
// every profile, and that its destination serves every file as players need it.
package audit

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

const downloads = 16

// Options configures a check.
type Options struct {
	// Languages and Platforms are those that the game supports. Empty means those
	// that the index names, and the default language.
	Languages, Platforms []string

	// BundleKeys open locked bundles, by name. Without its key, only a bundle's files are checked.
	BundleKeys map[string]seal.Secret

	// Quick asks a host only for each file's size.
	Quick bool

	// Origin is the web page to test CORS for.
	Origin string

	// Progress, if set, is told how many bytes are checked.
	Progress func(done, total int64)
}

// A Report is the result of a check. What a host merely lacks is a warning.
type Report struct {
	Concepts int          `json:"concepts"`
	Files    int          `json:"files"`
	Bytes    int64        `json:"bytes"`
	Problems problem.List `json:"problems"`
}

// Run checks every range of a channel's head and of its rollout. An error means that it could not
// finish.
func Run(ctx context.Context, r destination.Reader, channel string, head *release.Head, o Options) (*Report, error) {
	report := new(Report)
	if head.Channel != channel {
		report.Problems.Add(destination.HeadPath(channel), 0, "it is a head of channel %q, which players refuse under this name: use satchel promote, not a copy", head.Channel)
	}
	owners := map[release.File]string{}
	var files []release.File
	add := func(owner string, more ...release.File) {
		for _, f := range more {
			if owners[f] == "" {
				owners[f], files = owner, append(files, f)
				report.Files, report.Bytes = report.Files+1, report.Bytes+f.Size
			}
		}
	}
	opened := map[release.Digest]bool{}
	var indexes []*release.Index
	for i, rng := range head.AllRanges() {
		if opened[rng.SHA256] {
			add("the index", rng.Files()...)
			continue
		}
		suffix := ""
		if i >= len(head.Indexes) {
			suffix = " (in the rollout, for " + destination.DescribeRange(rng.MinVersion) + ")"
		} else if len(head.Indexes) > 1 {
			suffix = " (for " + destination.DescribeRange(rng.MinVersion) + ")"
		}
		s, err := inspect.Open(ctx, r, rng.Object)
		if err != nil {
			report.Problems.Add("", 0, "%v%s", withIndexAdvice(r, err), suffix)
			continue
		}
		opened[rng.SHA256] = true
		add("the index", rng.Files()...)
		indexes = append(indexes, s.Index)
		for _, l := range s.Locks {
			inventory, err := s.Inventory(ctx, l)
			if err != nil {
				report.Problems.Add("", 0, "%v%s", err, suffix)
			}
			add("locked bundle "+l.Bundle, append(inventory.Files(), l.Inventory.File())...)
		}
		whole, err := s.Unlocked(ctx, o.BundleKeys)
		if err != nil {
			report.Problems.Add("", 0, "%v%s", err, suffix)
			whole = s
		}
		report.Concepts += len(whole.Concepts)
		o.resolveAll(whole, suffix, &report.Problems)
		warnOfEndedWindows(s.Windows, time.Now(), suffix, &report.Problems)
		for _, c := range s.Concepts {
			for _, v := range c.Variants {
				add(c.Name, v.Files()...)
			}
		}
		add("a pack", s.Files()...) // all others have their owners
	}

	if err := destination.CheckKeys(o.BundleKeys, indexes...); err != nil {
		report.Problems.Add("", 0, "%v", err)
	}

	var mu sync.Mutex // guards done, sound, failures and report.Problems
	var done int64
	var failures []unserved
	sound := map[release.File]bool{}
	host, isHost := r.(*destination.Host)
	checker := hostChecker{host, newHeaderClient(), cmp.Or(o.Origin, "https://game.example")}
	err := parallel.Each(ctx, downloads, files, func(ctx context.Context, f release.File) (err error) {
		switch {
		case !isHost:
			err = destination.CopyFile(ctx, io.Discard, r, f)
		case o.Quick:
			err = checker.checkHeaders(ctx, f)
		default:
			err = checker.checkContent(ctx, f)
		}
		mu.Lock()
		defer mu.Unlock()
		done += f.Size
		if o.Progress != nil {
			o.Progress(done, report.Bytes)
		}
		switch {
		case err == nil:
			sound[f] = true
		case errors.Is(err, errLabelledGzip):
			report.Problems.Add(f.Path, 0, "the host calls this gzip file gzip-encoded, so browsers unpack it and %s cannot load: build and publish again, which wraps such files", owners[f])
		case isUnserved(f, err):
			failures = append(failures, unserved{f, owners[f], err})
		default:
			return err
		}
		return nil
	})
	explain(host, failures, sound, &report.Problems)
	if err == nil && isHost {
		err = checker.probe(ctx, channel, slices.DeleteFunc(files, func(f release.File) bool { return !sound[f] }), &report.Problems)
	}
	report.Problems = report.Problems.Sorted()
	return report, errors.Join(err, ctx.Err())
}
