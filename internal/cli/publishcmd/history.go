package publishcmd

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

type historyRow struct {
	Channel   string            `json:"channel"`
	Sequence  uint64            `json:"sequence"`
	Published time.Time         `json:"published"`
	Action    string            `json:"action"`
	Message   string            `json:"message,omitempty"`
	Signed    bool              `json:"signed"`
	Indexes   map[string]string `json:"indexes"` // digests by lowest client version
	Rollout   *rolloutRow       `json:"rollout,omitempty"`

	summary string
}

type rolloutRow struct {
	Percent float64           `json:"percent"`
	Indexes map[string]string `json:"indexes"`
}

func historyVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history SITE",
		Short: "List the releases of each channel",
		Long: `List the releases that each channel has had, the newest first.
SITE is a folder or s3://BUCKET/PREFIX.`,
		Args: cobra.ExactArgs(1),
	}
	destinations := verb.DestinationFlags(cmd)
	only := cmd.Flags().String("channel", "", "list only this `CHANNEL`")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		l, err := destination.ParseLocation(args[0])
		if err != nil {
			return err
		}
		if *only != "" && l.Channel != "" && *only != l.Channel {
			return verb.Usage(fmt.Errorf("--channel is %s, but the argument names the channel %s", *only, l.Channel))
		}
		return destinations.With(cmd.Context(), l, func(s destination.ReadWriter) error {
			rows, err := historyRows(cmd.Context(), s, cmp.Or(*only, l.Channel))
			if err != nil {
				return err
			}
			if *asJSON {
				return verb.PrintJSON(cmd.OutOrStdout(), rows)
			}
			return printHistory(cmd.OutOrStdout(), rows)
		})
	}
	return cmd
}

func readHistory(ctx context.Context, s destination.ReadWriter, name string) ([]destination.Record, error) {
	channel, err := destination.ReadChannel(ctx, s, name)
	if err != nil {
		return nil, err
	}
	if channel.Head == nil {
		return nil, fmt.Errorf("%s has no channel %q", s, name)
	}
	return destination.History(ctx, s, channel)
}

func historyRows(ctx context.Context, s destination.ReadWriter, only string) (rows []historyRow, err error) {
	channels := []string{only}
	if only == "" {
		if channels, err = destination.Channels(ctx, s); err != nil {
			return nil, err
		}
	}
	if len(channels) == 0 {
		return nil, fmt.Errorf("%s holds no release", s)
	}
	for _, name := range channels {
		records, err := readHistory(ctx, s, name)
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			row := historyRow{Channel: name, Sequence: r.Head.Sequence, Published: r.Head.Published, Action: r.Action, Message: r.Message, Signed: r.Head.Signatures() > 0}
			row.Indexes, row.summary = describeIndexes(r.Head.Indexes)
			if rollout := r.Head.Rollout; rollout != nil {
				indexes, summary := describeIndexes(rollout.Indexes)
				row.Rollout = &rolloutRow{rollout.Percent, indexes}
				row.summary += fmt.Sprintf("; %v%% get %s", rollout.Percent, summary)
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// describeIndexes returns the digests by lowest client version, and a line that abridges them.
func describeIndexes(ranges []release.Range) (map[string]string, string) {
	digests, parts := map[string]string{}, make([]string, len(ranges))
	for i, r := range ranges {
		digests[cmp.Or(r.MinVersion, "0")], parts[i] = r.SHA256.String(), r.SHA256.String()[:12]
		if r.MinVersion != "" {
			parts[i] += " from " + r.MinVersion
		}
	}
	return digests, strings.Join(parts, ", ")
}

func printHistory(w io.Writer, rows []historyRow) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CHANNEL\tRELEASE\tTIME (UTC)\tSIGNED\tBY\tINDEXES\tMESSAGE")
	for _, r := range rows {
		signed := "no"
		if r.Signed {
			signed = "yes"
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\t%s\n",
			r.Channel, r.Sequence, r.Published.UTC().Format(time.DateTime), signed, cmp.Or(r.Action, "-"), r.summary, cmp.Or(verb.OneLine(r.Message), "-"))
	}
	return table.Flush()
}
