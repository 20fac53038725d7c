package publishcmd

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/pipeline/publish"
)

func rolloutVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollout SITE PERCENT",
		Short: "Widen, finish or withdraw a release that only some players get",
		Long: `Set the percentage of players who get the release that was published with --rollout.
Widening it keeps the players who already have it. 100 finishes the rollout, and 0
withdraws it. SITE is a folder or s3://BUCKET/PREFIX.`,
		Example: `  satchel publish dist s3://my-bucket/game --rollout 10 --sign release.key
  satchel rollout s3://my-bucket/game 100 --sign release.key`,
		Args: cobra.ExactArgs(2),
	}
	w := newHeadWriter(cmd)
	w.WithChannel(cmd, "the `CHANNEL` that is in a rollout")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		percent, err := parsePercent(args[1])
		if err != nil {
			return verb.Usage(err)
		}
		l, err := w.Locate(args[0])
		if err != nil {
			return err
		}
		return w.run(l, func(o publish.Options) (*publish.Result, error) { return publish.SetRollout(cmd.Context(), percent, o) })
	}
	return cmd
}

func parsePercent(text string) (float64, error) {
	percent, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(strings.TrimSpace(text), "%")), 64)
	if inRange := percent >= 0 && percent <= publish.Everyone; err != nil || !inRange {
		return 0, fmt.Errorf("%q is not a percentage: want a number from 0 to 100, such as 10 or 0.5", text)
	}
	return percent, nil
}
