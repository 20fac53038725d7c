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
	"github.com/satchel/satchel/internal/pipeline/destination"
)

type historyRow struct {
	Channel   string            `json:"channel"`
	Sequence  uint64            `json:"sequence"`
	Published time.Time         `json:"published"`
	Action    string            `json:"action"`
	Signed    bool              `json:"signed"`
	Indexes   map[string]string `json:"indexes"` // digests by lowest client version

	summary []string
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
				return printJSON(cmd.OutOrStdout(), rows)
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
			row := historyRow{name, r.Head.Sequence, r.Head.Published, r.Action, len(r.Head.Signature) > 0, map[string]string{}, nil}
			for _, rng := range r.Head.Indexes {
				row.Indexes[cmp.Or(rng.MinVersion, "0")] = rng.SHA256.String()
				short := rng.SHA256.String()[:12]
				if rng.MinVersion != "" {
					short += " from " + rng.MinVersion
				}
				row.summary = append(row.summary, short)
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func printHistory(w io.Writer, rows []historyRow) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CHANNEL\tRELEASE\tTIME (UTC)\tSIGNED\tBY\tINDEXES")
	for _, r := range rows {
		signed := "no"
		if r.Signed {
			signed = "yes"
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\n",
			r.Channel, r.Sequence, r.Published.UTC().Format(time.DateTime), signed, cmp.Or(r.Action, "-"), strings.Join(r.summary, ", "))
	}
	return table.Flush()
}
