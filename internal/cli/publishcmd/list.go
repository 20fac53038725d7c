package publishcmd

import (
	"errors"
	"fmt"
	"io"
	"reflect"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
)

type listing struct {
	Channel string `json:"channel"`
	Release uint64 `json:"release"`
	inspect.Sizes
	Locked []string `json:"locked"` // the bundles for which there was no key
}

func listVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list RELEASE",
		Short: "Show a release's bundles and largest files, with their sizes",
		Long: `Show what each bundle of a release takes, with what it depends on, and the largest
files: as stored in a player's cache, and as downloaded. The largest variant of each
concept counts, unless flags describe a player.

RELEASE is a folder, a bucket or a URL. End it in @NUMBER for a release in the history.`,
		Example: "  satchel list dist\n  satchel list s3://my-bucket/game@12 --language de --quality low",
		Args:    cobra.ExactArgs(1),
	}
	destinations, profile := verb.DestinationFlags(cmd).WithChannel(cmd, "the `CHANNEL` to list"), verb.ProfileFlags(cmd)
	keys := verb.BundleKeyFlag(cmd)
	top := cmd.Flags().Int("top", 10, "how many `FILES` to show")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *top < 0 {
			return verb.Usage(errors.New("--top cannot be negative"))
		}
		secrets, err := keys.Load()
		if err = errors.Join(err, profile.Validate()); err != nil {
			return err
		}
		r, head, err := destinations.Release(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if head.Rollout != nil {
			cmd.PrintErrf("Release %d is a rollout to %v%% of players: this is what they get.\n", head.Sequence, head.Rollout.Percent)
			head.Indexes = head.Rollout.Indexes
		}
		object, err := head.IndexFor(profile.ClientVersion)
		if err != nil {
			return err
		}
		x, err := inspect.Open(cmd.Context(), r, object)
		if err == nil {
			err = destination.CheckKeys(secrets, x.Index)
		}
		if err == nil {
			x, err = x.Unlocked(cmd.Context(), secrets)
		}
		if err != nil {
			return err
		}
		player := profile
		if reflect.DeepEqual(*profile, index.Profile{ClientVersion: profile.ClientVersion}) {
			player = nil
		}
		l := listing{head.Channel, head.Sequence, x.Measure(player), []string{}}
		l.Largest = l.Largest[:min(*top, len(l.Largest))]
		for _, lock := range x.Locks {
			l.Locked = append(l.Locked, lock.Bundle)
		}
		if *asJSON {
			return verb.PrintJSON(cmd.OutOrStdout(), l)
		}
		return l.print(cmd.OutOrStdout())
	}
	return cmd
}

func (l listing) print(w io.Writer) error {
	fmt.Fprintf(w, "Release %d of channel %s\n\n", l.Release, l.Channel)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	row := func(name string, s inspect.Size) {
		fmt.Fprintf(table, "%s\t%8d\t%8s\t%8s\n", verb.OneLine(name), s.Concepts, units.Bytes(s.Stored), units.Bytes(s.Download))
	}
	fmt.Fprintln(table, "BUNDLE\tCONCEPTS\t  STORED\tDOWNLOAD")
	for _, b := range l.Bundles {
		row(b.Name, b)
	}
	if l.Unbundled.Concepts > 0 {
		row("(no bundle)", l.Unbundled)
	}
	row("(all)", l.Total)
	for _, name := range l.Locked {
		fmt.Fprintf(table, "%s is locked, and not counted: give --key %[1]s=FILE\n", verb.OneLine(name))
	}
	if len(l.Largest) > 0 {
		fmt.Fprintln(table, "\nLARGEST FILES\t  STORED\tDOWNLOAD")
	}
	for _, f := range l.Largest {
		fmt.Fprintf(table, "%s\t%8s\t%8s\n", verb.OneLine(f.Name), units.Bytes(f.Stored), units.Bytes(f.Download))
	}
	return table.Flush()
}
