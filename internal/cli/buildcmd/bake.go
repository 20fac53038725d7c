package buildcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/pipeline/bake"
)

func bakeVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bake RELEASE --out DIR",
		Short: "Write the index and the core assets into a folder for go:embed",
		Long: `Write a release's index and its core assets into a folder for go:embed. The game
then starts with no network. For several languages, tiers or platforms, repeat the
flag or separate the values with commas. Every combination is baked.

RELEASE is the folder that satchel build wrote, or a published URL.`,
		Example: "  satchel bake dist --out game/baked --language en,de --quality medium --platform windows",
		Args:    cobra.ExactArgs(1),
	}
	var o bake.Options
	cmd.Flags().StringVar(&o.Out, "out", "", "write into `DIR`")
	cmd.Flags().BoolVar(&o.Pin, "pin", false, "keep the game on this index, whatever is published later")
	require(cmd, "out")
	cmd.Flags().StringSliceVar(&o.Languages, "language", nil, "the `LANGUAGES` to bake (default the release's default)")
	cmd.Flags().StringSliceVar(&o.Qualities, "quality", nil, "the quality `TIERS` to bake (default the highest)")
	cmd.Flags().StringSliceVar(&o.Platforms, "platform", nil, "the `PLATFORMS` to bake (default none)")
	cmd.Flags().StringVar(&o.Profile.ClientVersion, "client-version", "", "the game's `VERSION` (default the newest)")
	cmd.Flags().StringToStringVar(&o.Profile.Variables, "var", nil, "one of the game's own variables, as `NAME=VALUE`")
	sites := verb.DestinationFlags(cmd).WithChannel(cmd, "the `CHANNEL` to bake").WithPublicKey(cmd, "refuse a release that this `KEY` did not sign")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if o.Release, o.Head, err = sites.Release(cmd.Context(), args[0]); err != nil {
			return err
		}
		r, err := bake.Run(cmd.Context(), o)
		if err != nil {
			return err
		}
		w := cmd.ErrOrStderr()
		fmt.Fprintf(w, "Baked release %d of channel %s into %s: the index and %s (%s).\n",
			r.Head.Sequence, r.Head.Channel, o.Out, units.Count(r.Concepts, "core concept"), units.Bytes(r.Bytes))
		for _, warning := range r.Warnings {
			fmt.Fprintln(w, warning)
		}
		if o.Head.Rollout != nil {
			fmt.Fprintln(w, "The channel is in a rollout, so this is the old content, which any player may have.")
		}
		if r.Concepts == 0 {
			fmt.Fprintln(w, `To put assets in the binary, list them in satchel.toml: core = ["menu/**"]`)
		}
		if o.Pin {
			fmt.Fprintln(w, "The game is pinned to this index. Keep its files published: see satchel prune --help.")
		}
		return nil
	}
	return cmd
}
