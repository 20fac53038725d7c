// Package build is the second stage of a build: it writes a plan into a folder as
// a release, with compression, patches and packs, and advances the head.
package build

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"fmt"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/problem"
	"github.com/satchel/satchel/internal/pipeline/scan"
)

// Options configures a build. Only Source and Out are required.
type Options struct {
	Source, Out string

	// Channel names the head to advance. Empty means "live".
	Channel string

	// Key, if set, signs the head, and so does each of Signers.
	Key     ed25519.PrivateKey
	Signers destination.Signers

	// BundleKeys has the secret of each locked bundle, by its name.
	BundleKeys map[string]seal.Secret

	// MinClientVersion names the range of client versions to add or replace; "0" is
	// the range with no lower end. Empty means the manifest's, or else the newest.
	MinClientVersion string

	// Base is a published release to continue from, in place of the one in Out.
	Base *Base

	// Rehash reads every file in Source and Out, even one that seems unchanged.
	Rehash bool

	// WriteGenerated copies generated files into the manifest's folder for them.
	WriteGenerated bool

	// Progress is told, from any goroutine, how many bytes of objects are written.
	Progress func(done, total int64)

	packed *packedSite // reads the files of Base
}

// A Base is a head, and the site that has its files.
type Base struct {
	Site destination.Reader
	Head *release.Head
}

// A Result describes a finished build.
type Result struct {
	destination.Outcome

	// MinVersion names the range of the head that holds the build.
	MinVersion string

	Concepts int

	// Files and Bytes count what was added to the folder, or repaired in it.
	Files int
	Bytes int64

	Warnings problem.List
}

// Run builds the folder Source into the folder Out. For bad input the error is a
// [problem.List], and the release in Out is untouched.
func Run(ctx context.Context, o Options) (*Result, error) {
	if scan.IsOutput(o.Source) {
		return nil, fmt.Errorf("%s holds a built release: name the folder that holds the assets", o.Source)
	}
	o, done, err := withPacks(o)
	if err != nil {
		return nil, err
	}
	defer done()
	state, err := o.scanState()
	if err != nil {
		return nil, err
	}
	defer state.Release()
	planner, err := scan.New(scan.Options{
		Source: o.Source, State: state.Path, Skip: []string{o.Out}, Rehash: o.Rehash,
		Published: o.generatedInBase(ctx),

		Decode: true, Released: o.releasedInBase(ctx),
	})
	if err != nil {
		return nil, err
	}
	p, err := planner.Scan(ctx)
	if err != nil {
		return nil, err
	}
	if len(p.Index.Concepts) == 0 && p.Problems.Err() == nil {
		return nil, fmt.Errorf("%s holds no assets, and a release without any would take them all from players: check the path", o.Source)
	}
	if o.WriteGenerated && p.Problems.Err() == nil {
		if _, err := planner.WriteGenerated(); err != nil {
			return nil, err
		}
	}
	result, err := Write(ctx, p, o)
	if err != nil {
		return nil, err
	}
	if err := planner.Save(); err != nil {
		result.Warnings.Warn("", 0, "the next build will be slower: %v", err)
	}
	return result, nil
}

// Write writes a plan into the folder Out. It does not use Source or WriteGenerated.
func Write(ctx context.Context, p *scan.Plan, o Options) (*Result, error) {
	if err := p.Problems.Err(); err != nil {
		return nil, err
	}
	if err := o.checkBundleKeys(p.Manifest); err != nil {
		return nil, err
	}
	if o.MinClientVersion = cmp.Or(o.MinClientVersion, p.Manifest.MinClientVersion); o.MinClientVersion != "" {
		if err := release.CheckVersion(o.MinClientVersion); err != nil {
			return nil, err
		}
	}
	o, done, err := withPacks(o)
	if err != nil {
		return nil, err
	}
	defer done()
	o.Channel = cmp.Or(o.Channel, destination.DefaultChannel)
	folder := destination.NewFolder(o.Out)
	defer folder.Close()
	unlock, err := folder.Lock("build")
	if err != nil {
		return nil, fmt.Errorf("open the output folder: %w", err)
	}
	defer unlock()
	channel, err := destination.ReadChannel(ctx, folder, o.Channel)
	if err != nil {
		return nil, err
	}
	if channel.Rollout() != nil {
		return nil, fmt.Errorf("channel %q in %s is in a rollout, which a build there would end: build into another folder, and publish that", o.Channel, o.Out)
	}
	w := newWriter(p, o, folder, channel)
	if err := w.setLockedAside(); err != nil {
		return nil, err
	}
	return w.write(ctx)
}
