// Package origin stands in for the example game's artists, build machine and CDN, so
// that the game runs with one command. A real game has none of this: it runs satchel
// build and satchel bake, and uploads the result to a static host.
package origin

import (
	"context"
	_ "embed"
	"os"
	"path/filepath"
	"time"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/pipeline/bake"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// Build builds the game's content into a folder, whose live.json is then the index URL.
// If the folder has a release already, this one follows it.
func Build(ctx context.Context, out string, theme Theme) error {
	path := filepath.Join(out, destination.HeadPath(destination.DefaultChannel))
	_, err := os.Stat(path)
	fresh := err != nil
	if err := buildSource(ctx, out, theme); err != nil || !fresh {
		return err
	}
	return renumber(path)
}

func buildSource(ctx context.Context, out string, theme Theme) error {
	source, err := os.MkdirTemp("", "skypost-source-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(source)
	if err := WriteSource(source, theme); err != nil {
		return err
	}
	return BuildFolder(ctx, source, out)
}

// levelKey is the file that satchel keygen --bundle wrote. A real one stays out of the repository.
//
//go:embed level4.key
var levelKey string

// BuildFolder builds a folder that [WriteSource] has written.
func BuildFolder(ctx context.Context, source, out string) error {
	secret, err := seal.ParseSecret(levelKey)
	if err != nil {
		return err
	}
	_, err = build.Run(ctx, build.Options{Source: source, Out: out, BundleKeys: map[string]seal.Secret{"level4": secret}})
	return err
}

// renumber numbers a first release by the clock. A real site goes on counting from its
// last release. This one starts afresh in each run, yet must be newer than what the game
// has baked or cached, whose pictures may have been rounded differently.
func renumber(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	head, err := release.DecodeHead(data)
	if err != nil {
		return err
	}
	head.Sequence = uint64(time.Now().UnixMilli())
	if data, err = head.Encode(nil); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

// Bake writes the core assets, in English and high quality, into a folder for go:embed.
func Bake(ctx context.Context, out string) error {
	dir, err := os.MkdirTemp("", "skypost-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := buildSource(ctx, dir, Summer); err != nil {
		return err
	}
	_, err = bake.Run(ctx, bake.Options{Release: destination.NewFolder(dir), Out: out, Profile: index.Profile{Language: "en", Quality: "high"}})
	return err
}
