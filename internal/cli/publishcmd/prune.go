package publishcmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/publish"
)

func pruneVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune SITE",
		Short: "Remove files that no retained release names",
		Long: `List the files that no retained release names, and with --yes delete them.
SITE is a folder or s3://BUCKET/PREFIX.

Every channel retains its newest releases, and any that was current within the
grace period. A game baked with --pin needs its release for good: name its baked
folder with --keep-baked, or promote that release to a channel of its own.`,
		Example: "  satchel prune s3://my-bucket/game --keep 5 --yes",
		Args:    cobra.ExactArgs(1),
	}
	var o publish.PruneOptions
	flags, destinations := cmd.Flags(), verb.DestinationFlags(cmd).WithWriting(cmd)
	flags.IntVar(&o.Keep, "keep", 10, "retain this `NUMBER` of releases of each channel")
	flags.DurationVar(&o.Grace, "grace", 24*time.Hour, "spare what was written, or was current, within this `TIME`")
	baked := flags.StringArray("keep-baked", nil, "also retain the release that is baked into `DIR`; may be repeated")
	yes := flags.Bool("yes", false, "delete what is listed")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if o.Keep < 1 || o.Grace < 0 {
			return verb.Usage(errors.New("--keep must be at least 1, and --grace cannot be negative"))
		}
		l, err := wholeDestination(args[0])
		if err != nil {
			return err
		}
		for _, folder := range *baked {
			data, err := os.ReadFile(filepath.Join(folder, release.BakedHead))
			if err != nil {
				return fmt.Errorf("--keep-baked: %w", err)
			}
			head, err := release.DecodeHead(data)
			if err != nil {
				return fmt.Errorf("--keep-baked %s: %w", folder, err)
			}
			o.Pinned = append(o.Pinned, head.Indexes...)
		}
		o.Confirm = func(g *publish.Garbage) bool {
			for _, head := range g.Releases {
				fmt.Fprintf(cmd.OutOrStdout(), "%9s  %d of channel %s\n", "release", head.Sequence, head.Channel)
			}
			printFiles(cmd.OutOrStdout(), g.Files)
			return *yes && len(g.Files)+len(g.Releases) > 0
		}
		return destinations.With(cmd.Context(), l, func(s destination.ReadWriter) error {
			g, deleted, err := publish.Prune(cmd.Context(), s, o)
			if err != nil {
				return err
			}
			w, what := cmd.ErrOrStderr(), describeFiles(g.Files)+" and "+units.Count(len(g.Releases), "old release")
			switch {
			case deleted:
				fmt.Fprintf(w, "Deleted %s.\n", what)
			case len(g.Files)+len(g.Releases) > 0:
				fmt.Fprintf(w, "Would delete %s. Add --yes to do it.\n", what)
			default:
				fmt.Fprintln(w, "Nothing to delete.")
			}
			fmt.Fprintf(w, "Retained: %s, and %s within --grace.\n", units.Count(g.Retained, "release"), units.Count(g.Spared, "unused file"))
			return nil
		})
	}
	return cmd
}
