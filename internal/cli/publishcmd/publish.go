package publishcmd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/publish"
)

func publishVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "publish DIR SITE",
		Short: "Upload a built release to a folder or a bucket",
		Long: `Upload a built release to a folder or to s3://BUCKET/PREFIX. Only missing files
move, and the head goes last, so players never see half a release. If someone else
publishes meanwhile, this fails and theirs stays.

A release that would hurt shipped games is refused before anything is uploaded; the
--allow flags say that it is meant. Ranges of client versions that only SITE has are
kept. Credentials come from the usual AWS places, such as AWS_ACCESS_KEY_ID and
AWS_SECRET_ACCESS_KEY.`,
		Example: `  satchel publish dist s3://my-bucket/game --channel qa --sign release.key
  satchel publish dist /srv/www/game --dry-run`,
		Args: cobra.ExactArgs(2),
	}
	w := newHeadWriter(cmd).withNewContent()
	w.WithChannel(cmd, "the `CHANNEL` at SITE")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		source, err := destination.ParseLocation(args[0])
		if err != nil || source.URL != nil {
			return verb.Usage(cmp.Or(err, errors.New("DIR must be a folder that satchel build wrote")))
		}
		to, err := w.Locate(args[1])
		if err != nil {
			return err
		}
		from := destination.NewFolder(source.Folder)
		head, err := builtHead(cmd.Context(), from, source, to.Channel)
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w; run satchel build first", err)
		} else if err != nil {
			return err
		}
		return w.run(to, func(o publish.Options) (*publish.Result, error) { return publish.Publish(cmd.Context(), from, head, o) })
	}
	return cmd
}

func promoteVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "promote SITE FROM TO",
		Short: "Give one channel the release of another",
		Long: `Give the channel TO the release that the channel FROM has. No asset moves.
It refuses what satchel publish refuses. SITE is a folder or s3://BUCKET/PREFIX.`,
		Example: "  satchel promote s3://my-bucket/game qa live --sign release.key",
		Args:    cobra.ExactArgs(3),
	}
	w := newHeadWriter(cmd).withNewContent()
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		l, err := wholeDestination(args[0])
		if err != nil {
			return err
		}
		if err := cmp.Or(destination.CheckChannel(args[1]), destination.CheckChannel(args[2])); err != nil {
			return verb.Usage(err)
		}
		l.Channel = args[2]
		return w.run(l, func(o publish.Options) (*publish.Result, error) { return publish.Promote(cmd.Context(), args[1], o) })
	}
	return cmd
}

func rollbackVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rollback SITE",
		Short: "Go back to an earlier release",
		Long: `Give a channel a new head that names an earlier release's content. Rolling back
again goes further back. During a rollout, this withdraws the rollout.
SITE is a folder or s3://BUCKET/PREFIX.`,
		Example: "  satchel rollback s3://my-bucket/game --sign release.key",
		Args:    cobra.ExactArgs(1),
	}
	w := newHeadWriter(cmd)
	w.WithChannel(cmd, "the `CHANNEL` to roll back")
	to := cmd.Flags().Uint64("to", 0, "go back to this `RELEASE` number (default the one before)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		l, err := w.Locate(args[0])
		if err != nil {
			return err
		}
		return w.run(l, func(o publish.Options) (*publish.Result, error) { return publish.Rollback(cmd.Context(), *to, o) })
	}
	return cmd
}
