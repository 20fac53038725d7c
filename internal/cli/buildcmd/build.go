package buildcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

func buildVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "build SRC --out DIR",
		Short: "Build a release from a folder of assets",
		Long: `Build a release from a folder of assets. DIR/live.json is its index URL.

With no satchel.toml in SRC, every file is a concept named by its path, and every
top-level folder is a bundle. Building again adds what changed and advances the
head. If nothing changed there is no new release.`,
		Example: `  satchel build assets --out dist
  satchel build assets --out dist --base https://cdn.example.com/game/live.json`,
		Args: cobra.ExactArgs(1),
	}
	var o build.Options
	flags := cmd.Flags()
	flags.StringVar(&o.Out, "out", "", "write the release into `DIR`")
	flags.StringVar(&o.Channel, "channel", destination.DefaultChannel, "the `CHANNEL` whose head advances")
	flags.StringVar(&o.MinClientVersion, "min-client-version", "", "build for clients from this `VERSION` on, and keep what older ones have")
	flags.BoolVar(&o.Rehash, "rehash", false, "read every file again, even if it seems unchanged")
	flags.BoolVar(&o.WriteGenerated, "write-generated", false, "copy generated files into the manifest's folder for them, to commit")
	base := flags.String("base", "", "continue from the release at this `URL` or folder")
	baseOptional := flags.Bool("base-optional", false, "start afresh if nothing is published at --base yet")
	keys := verb.BundleKeyFlag(cmd)
	require(cmd, "out")
	sites := verb.DestinationFlags(cmd).WithSigning(cmd).WithPublicKey(cmd, "refuse a base, or a --sign, that is not of this `KEY`")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		o.Source = args[0]
		if err := checkBuildFlags(o); err != nil {
			return verb.Usage(err)
		}
		if o.Signers, err = sites.Signers(); err != nil {
			return err
		}
		if o.BundleKeys, err = keys.Load(); err != nil {
			return err
		}
		if flags.Changed("base") {
			switch o.Base, err = openBase(cmd.Context(), sites, *base, o.Channel); {
			case errors.Is(err, fs.ErrNotExist) && *baseOptional:
				fmt.Fprintf(cmd.ErrOrStderr(), "Starting afresh: %v.\n", err)
			case errors.Is(err, fs.ErrNotExist):
				return fmt.Errorf("--base: %w; check it, or for a first release add --base-optional", err)
			case err != nil:
				return fmt.Errorf("--base: %w", err)
			}
		}
		bar := verb.NewBar("Building ", true)
		o.Progress = bar.Set
		result, err := build.Run(cmd.Context(), o)
		bar.Close()
		if err == nil {
			reportBuild(cmd.ErrOrStderr(), o, result)
		}
		return err
	}
	return cmd
}

func checkBuildFlags(o build.Options) error {
	if o.Out == "" || strings.Contains(o.Out, "://") {
		return errors.New("--out must name a folder; satchel publish uploads it")
	}
	if o.MinClientVersion != "" {
		if err := release.CheckVersion(o.MinClientVersion); err != nil {
			return err
		}
	}
	return destination.CheckChannel(o.Channel)
}

func openBase(ctx context.Context, sites *verb.Destinations, arg, channel string) (*build.Base, error) {
	l, err := destination.ParseLocation(arg)
	if err != nil {
		return nil, verb.Usage(err)
	}
	l.Channel = cmp.Or(l.Channel, channel)
	r, head, err := sites.ReleaseAt(ctx, l)
	if err != nil {
		return nil, err
	}
	return &build.Base{Site: r, Head: head}, nil
}

func reportBuild(w io.Writer, o build.Options, r *build.Result) {
	verb.PrintWarnings(w, r.Warnings)
	name, path := verb.DescribeHead(w, r.Outcome), filepath.Join(o.Out, destination.HeadPath(o.Channel))
	written := fmt.Sprintf("%s written (%s)", units.Count(r.Files, "file"), units.Bytes(r.Bytes))
	switch {
	case r.Changed:
		fmt.Fprintf(w, "Built %s at %s: %s, %s.\n", name, path, units.Count(r.Concepts, "concept"), written)
	case r.Files > 0:
		fmt.Fprintf(w, "Nothing changed: %s is still %s; %s to complete the folder.\n", path, name, written)
	default:
		fmt.Fprintf(w, "Nothing changed: %s is still %s.\n", path, name)
	}
	if others := len(r.Head.Indexes) - 1; others > 0 {
		fmt.Fprintf(w, "This build is for %s; it keeps %s.\n", destination.DescribeRange(r.MinVersion), units.Count(others, "other range"))
	} else if r.MinVersion != "" {
		fmt.Fprintf(w, "This build is for %s; older ones get no content.\n", destination.DescribeRange(r.MinVersion))
	}
}
