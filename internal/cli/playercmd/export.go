package playercmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/client/realfiles"
	"github.com/satchel/satchel/loader"
)

func exportVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export --index URL --cache DIR --out DIR (--all | BUNDLE...)",
		Short: "Write bundles into a folder, as files with their concepts' names",
		Long: `Export downloads the variants that a player gets, with what they depend on, and writes them
into a folder for a program that does not use Satchel. Run again, it writes only what has
changed, and deletes the files that it wrote before and that are no longer among them.`,
		Example: "  satchel export --index https://cdn.example/live.json --cache cache --out data maps rules",
	}
	p := newPlayer(cmd)
	out := cmd.Flags().String("out", "", "the `folder` to write")
	all := p.selectBundles(cmd)
	_ = cmd.MarkFlagRequired("out") // it exists
	_ = cmd.MarkFlagDirname("out")
	cmd.RunE = func(cmd *cobra.Command, bundles []string) error {
		if *out == "" {
			return verb.Usage(errors.New("--out is empty"))
		}
		p.needsNewest = true
		return p.run(cmd, func(ctx context.Context) error {
			p.preferKept(loader.Content{Bundles: bundles, All: *all})
			return p.probe.WithFiles(ctx, bundles, *all, func(files []realfiles.File) error {
				changes, err := realfiles.Export(ctx, *out, files)
				if err == nil {
					cmd.PrintErrf("wrote %s into %s; %d removed, %d unchanged\n", units.Count(changes.Written, "file"), *out, changes.Removed, changes.Unchanged)
				}
				return err
			})
		})
	}
	return cmd
}
