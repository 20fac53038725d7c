package publishcmd

import (
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
)

func diffVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff [OLD] NEW",
		Short: "Show what changed between releases, and what a player will download",
		Long: `Show what changed between two releases, and what a player will download.

Each is a folder, a bucket or a URL. End it in CHANNEL.json for a channel other
than live, and in @NUMBER for a release in the history. With no OLD, it is the
release before NEW. For a release in a rollout, OLD stands for what the other
players have, and NEW for what the chosen ones get.`,
		Example: `  satchel diff https://cdn.example.com/game/live.json dist --language de
  satchel diff s3://my-bucket/game/live.json s3://my-bucket/game/qa.json
  satchel diff dist@3 dist`,
		Args: cobra.RangeArgs(1, 2),
	}
	destinations, profile := verb.DestinationFlags(cmd), verb.ProfileFlags(cmd)
	keys := verb.BundleKeyFlag(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		if err := profile.Validate(); err != nil {
			return err
		}
		secrets, err := keys.Load()
		if err != nil {
			return err
		}
		var heads [2]*release.Head
		var sides [2]*inspect.Index
		for i, arg := range []string{args[0], args[len(args)-1]} {
			r, head, err := findRelease(ctx, destinations, arg, i == 0 && len(args) == 1)
			if err != nil {
				return err
			}
			heads[i] = withoutRollout(cmd.ErrOrStderr(), head, i == 1)
			object, err := heads[i].IndexFor(profile.ClientVersion)
			if err != nil {
				return err
			}
			if sides[i], err = inspect.Open(ctx, r, object); err != nil {
				return err
			}
		}
		if err := destination.CheckKeys(secrets, sides[0].Index, sides[1].Index); err != nil {
			return err
		}
		for i, side := range sides {
			if sides[i], err = side.Unlocked(ctx, secrets); err != nil {
				return err
			}
		}
		report, err := inspect.Compare(ctx, sides[0], sides[1], *profile)
		if err != nil {
			return err
		}
		report.OtherRanges = inspect.OtherRanges(heads[0], heads[1], profile.ClientVersion)
		if *asJSON {
			return verb.PrintJSON(cmd.OutOrStdout(), report)
		}
		return printDiff(cmd.OutOrStdout(), report)
	}
	return cmd
}

// withoutRollout returns a head as the players in its rollout see it, or as the others do.
func withoutRollout(w io.Writer, head *release.Head, chosen bool) *release.Head {
	if head.Rollout == nil {
		return head
	}
	seen, meaning := head.ForPlayer(""), "OLD is what the others have"
	if chosen {
		seen.Indexes, meaning = head.Rollout.Indexes, "NEW is what they get"
	}
	fmt.Fprintf(w, "Release %d of channel %s is a rollout to %v%% of players: %s.\n", head.Sequence, head.Channel, head.Rollout.Percent, meaning)
	return seen
}

// findRelease returns the release that an argument names, or the one before it.
func findRelease(ctx context.Context, destinations *verb.Destinations, arg string, before bool) (r destination.Reader, head *release.Head, err error) {
	l, err := destinations.Locate(arg)
	if err != nil {
		return nil, nil, err
	}
	if !before {
		return destinations.ReleaseAt(ctx, l)
	}
	sequence := l.Release
	l.Release = 0
	err = destinations.With(ctx, l, func(s destination.ReadWriter) error {
		history, err := readHistory(ctx, s, l.Channel)
		if err != nil {
			return err
		}
		i := 0
		if sequence != 0 {
			i = slices.IndexFunc(history, func(r destination.Record) bool { return r.Head.Sequence == sequence })
		}
		if i >= 0 && history[i].Head.Rollout == nil { // else the head itself names what came before
			i++
			if i == len(history) {
				return fmt.Errorf("channel %q at %s keeps no release before that one: name both OLD and NEW", l.Channel, s)
			}
		}
		if i < 0 {
			return fmt.Errorf("channel %q at %s has no such release to compare: satchel history lists those that it keeps", l.Channel, s)
		}
		r, head = s, history[i].Head
		return nil
	})
	return r, head, err
}

func printDiff(w io.Writer, r *inspect.Difference) error {
	for _, version := range r.OtherRanges {
		fmt.Fprintf(w, "The content for %s differs, and is not shown: see --client-version %s.\n", destination.DescribeRange(version), version)
	}
	if same := len(r.Changes)+len(r.Settings) == 0; same && len(r.OtherRanges) > 0 {
		fmt.Fprintln(w, "For this client version, the releases have the same content.")
	} else if same {
		fmt.Fprintln(w, "The releases have the same content.")
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	counts := map[inspect.ChangeKind]int{}
	for _, c := range r.Changes {
		counts[c.Kind]++
		name, cost := c.Concept, ""
		if c.When != "" {
			name += " (" + c.When + ")"
		}
		switch {
		case c.Patch:
			cost = "\tpatch " + units.Bytes(c.Download)
		case c.Download > 0:
			cost = "\tdownload " + units.Bytes(c.Download)
		case c.Kind != inspect.Removed:
			cost = "\tno download"
		}
		fmt.Fprintf(table, "%s\t%s\t%s%s\n", c.Kind, name, units.Bytes(c.Size), cost)
	}
	if err := table.Flush(); err != nil {
		return err
	}
	for _, setting := range r.Settings {
		fmt.Fprintln(w, "changed: ", setting)
	}
	if len(r.Changes) > 0 {
		fmt.Fprintf(w, "\nVariants: %d added, %d changed, %d removed.\n", counts[inspect.Added], counts[inspect.Changed], counts[inspect.Removed])
	}
	describe := func(c inspect.Cost) string {
		return fmt.Sprintf("%s (%s, and %s of index)", units.Bytes(c.Bytes), units.Count(c.Objects, "object"), units.Bytes(c.IndexBytes))
	}
	_, err := fmt.Fprintf(w, "A player who has everything downloads %s.\nA new player downloads at most %s.\n", describe(r.Update), describe(r.Fresh))
	return err
}
