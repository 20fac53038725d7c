package publishcmd

import (
	"crypto/ed25519"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/publish"
)

// A headWriter holds the flags of a verb that writes a head.
type headWriter struct {
	*verb.Destinations
	cmd     *cobra.Command
	options publish.Options
	loadKey func() (ed25519.PrivateKey, error)
}

func newHeadWriter(cmd *cobra.Command) *headWriter {
	a := &headWriter{cmd: cmd, loadKey: verb.SignFlag(cmd)}
	a.Destinations = verb.DestinationFlags(cmd).WithWriting(cmd).WithPublicKey(cmd, "refuse to build on a published head that this `KEY` did not sign")
	cmd.Flags().BoolVar(&a.options.DryRun, "dry-run", false, "show what would happen, and write nothing")
	return a
}

func (a *headWriter) withDrop() *headWriter {
	a.cmd.Flags().StringArrayVar(&a.options.Drop, "drop-range", nil, "remove the range of clients that starts at `VERSION`")
	return a
}

// run does an operation on the channel at a location, and reports its result.
func (a *headWriter) run(l destination.Location, operation func(publish.Options) (*publish.Result, error)) error {
	key, err := a.loadKey()
	if err != nil {
		return err
	}
	return a.With(a.cmd.Context(), l, func(s destination.ReadWriter) error {
		o, bar := a.options, verb.NewBar("Uploading ", true)
		o.To, o.Channel, o.Key, o.Trust, o.Progress = s, l.Channel, key, a.Verify, bar.Set
		result, err := operation(o)
		bar.Close()
		if err == nil {
			a.report(o, result)
		}
		return err
	})
}

func (a *headWriter) report(o publish.Options, r *publish.Result) {
	w := a.cmd.ErrOrStderr()
	if o.DryRun {
		printFiles(a.cmd.OutOrStdout(), r.Uploads)
	}
	if len(r.Uploads) > 0 && o.DryRun {
		fmt.Fprintf(w, "Would upload %s.\n", describeFiles(r.Uploads))
	} else if len(r.Uploads) > 0 {
		fmt.Fprintf(w, "Uploaded %s.\n", describeFiles(r.Uploads))
	}
	content := ""
	if r.Restores != 0 {
		content = fmt.Sprintf(", with the content of release %d", r.Restores)
	}
	switch {
	case !r.Changed:
		fmt.Fprintf(w, "Nothing changed: %s still has %s.\n", o.To, verb.DescribeHead(w, r.Outcome))
		return
	case o.DryRun:
		verb.WarnOfKey(w, r.Outcome)
		fmt.Fprintf(w, "Would give channel %s at %s a new release%s.\n", o.Channel, o.To, content)
	default:
		fmt.Fprintf(w, "%s now has %s%s.\n", o.To, verb.DescribeHead(w, r.Outcome), content)
	}
	if len(destination.MergeRanges(r.Before, r.After...)) > 1 {
		printRanges(w, r.Before, r.After)
	}
}

func printRanges(w io.Writer, before, after []release.Range) {
	for _, r := range destination.MergeRanges(before, after...) {
		fate := "unchanged"
		switch old := destination.FindRange(before, r.MinVersion); {
		case old < 0:
			fate = "added"
		case destination.FindRange(after, r.MinVersion) < 0:
			fate = "removed"
		case before[old].SHA256 != r.SHA256:
			fate = "updated"
		}
		fmt.Fprintf(w, "  %s: %s\n", destination.DescribeRange(r.MinVersion), fate)
	}
}

func printFiles(w io.Writer, files []release.File) {
	for _, f := range files {
		fmt.Fprintf(w, "%9s  %s\n", units.Bytes(f.Size), f.Path)
	}
}

func describeFiles(files []release.File) string {
	var bytes int64
	for _, f := range files {
		bytes += f.Size
	}
	return fmt.Sprintf("%s (%s)", units.Count(len(files), "file"), units.Bytes(bytes))
}
