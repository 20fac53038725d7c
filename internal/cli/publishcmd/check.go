package publishcmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/pipeline/audit"
	"github.com/satchel/satchel/internal/pipeline/config"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

// checked is the result of --json.
type checked struct {
	verb.Outcome
	Channel string `json:"channel,omitempty"`
	Release uint64 `json:"release,omitempty"`
	audit.Report
}

func checkVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check RELEASE",
		Short: "Prove that a release is whole, and that its host suits players",
		Long: `Prove that every concept resolves for every profile, date window and A/B arm, and
that every file is there with the right content.

RELEASE is a folder, a bucket or a URL. Give the URL that players use to learn also
whether the host lacks ranges or CORS, or lets the head be cached.`,
		Example: "  satchel check https://cdn.example.com/game/live.json --manifest assets/satchel.toml",
		Args:    cobra.ExactArgs(1),
	}
	var o audit.Options
	flags := cmd.Flags()
	declared := flags.String("manifest", "", "take the languages and platforms from this satchel.toml `FILE`")
	flags.StringSliceVar(&o.Languages, "language", nil, "the `LANGUAGES` to check (default those that the release names)")
	flags.StringSliceVar(&o.Platforms, "platform", nil, "the `PLATFORMS` to check (default those that the release names)")
	flags.BoolVar(&o.Quick, "quick", false, "ask the host for each file's size, and download none")
	flags.StringVar(&o.Origin, "origin", "", "test CORS for the web page at this `ORIGIN`")
	keys := verb.BundleKeyFlag(cmd)
	asJSON := flags.Bool("json", false, "print the result as JSON")
	strict := flags.Bool("strict", false, "fail on warnings too")
	destinations := verb.DestinationFlags(cmd).WithChannel(cmd, "the `CHANNEL` to check").WithPublicKey(cmd, "demand a signature by this `KEY`")

	cmd.RunE = func(cmd *cobra.Command, args []string) (failure error) {
		var result checked
		if *asJSON {
			defer func() {
				result.Outcome, result.Problems = verb.OutcomeOf(failure), append(problem.List{}, result.Problems...)
				failure = errors.Join(failure, verb.PrintJSON(cmd.OutOrStdout(), result))
			}()
		}
		if err := addDeclared(&o, *declared); err != nil {
			return err
		}
		l, err := destinations.Locate(args[0])
		if err != nil {
			return err
		}
		if o.BundleKeys, err = keys.Load(); err != nil {
			return err
		}
		r, head, err := destinations.ReleaseAt(cmd.Context(), l)
		if err != nil {
			return err
		}
		bar := verb.NewBar("Checking ", true)
		o.Progress = bar.Set
		report, err := audit.Run(cmd.Context(), r, l.Channel, head, o)
		bar.Close()
		if err != nil {
			return err
		}
		result.Channel, result.Release, result.Report = head.Channel, head.Sequence, *report
		if report.Problems.Err() != nil || *strict && len(report.Problems) > 0 {
			return report.Problems
		}
		w := cmd.ErrOrStderr()
		verb.PrintWarnings(w, report.Problems)
		fmt.Fprintf(w, "Release %d of channel %s is whole: %s resolved, %s (%s) present.\n",
			head.Sequence, head.Channel, units.Count(report.Concepts, "concept"), units.Count(report.Files, "file"), units.Bytes(report.Bytes))
		if head.Rollout != nil {
			fmt.Fprintf(w, "That includes the rollout to %v%% of players.\n", head.Rollout.Percent)
		}
		return nil
	}
	return cmd
}

func addDeclared(o *audit.Options, path string) error {
	if path == "" {
		return nil
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = filepath.Join(path, config.FileName)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	m, problems := config.Parse(data)
	if err := problems.Err(); err != nil {
		return err
	}
	o.Languages, o.Platforms = append(o.Languages, m.Languages...), append(o.Platforms, m.Platforms...)
	return nil
}
