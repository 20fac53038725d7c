package publishcmd

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/publish"
)

// maxMessage keeps a record of the history small.
const maxMessage = 4000

// A headWriter holds the flags of a verb that writes a head.
type headWriter struct {
	*verb.Destinations
	cmd     *cobra.Command
	options publish.Options
	rollout string
	asJSON  bool
	allowed map[publish.Hazard]*bool
}

func newHeadWriter(cmd *cobra.Command) *headWriter {
	h := &headWriter{cmd: cmd, allowed: map[publish.Hazard]*bool{}, Destinations: verb.DestinationFlags(cmd).WithWriting(cmd).WithSigning(cmd)}
	h.WithPublicKey(cmd, "a `KEY` that players trust: refuse to sign with any other, or to build on a head that it did not sign")
	cmd.Flags().BoolVar(&h.options.DryRun, "dry-run", false, "show what would happen, and write nothing")
	cmd.Flags().StringVarP(&h.options.Message, "message", "m", "", "a `TEXT` for satchel history to show")
	cmd.Flags().BoolVar(&h.asJSON, "json", false, "print the result as JSON")
	h.allow(publish.KeyChange, "go on although the keys are not those that signed the earlier heads")
	return h
}

func (h *headWriter) allow(hazard publish.Hazard, usage string) {
	h.allowed[hazard] = h.cmd.Flags().Bool(string(hazard), false, usage)
}

// withNewContent adds the flags of a verb that brings a release from elsewhere.
func (h *headWriter) withNewContent() *headWriter {
	flags := h.cmd.Flags()
	flags.StringArrayVar(&h.options.Drop, "drop-range", nil, "remove the range of clients that starts at `VERSION`")
	flags.StringVar(&h.rollout, "rollout", "", "give the release to only this `PERCENT` of players; see satchel rollout")
	flags.BoolVar(&h.options.Strict, "strict", false, "refuse a release that has warnings")
	h.allow(publish.Loss, "go on although shipped games lose a concept or a bundle, or locked content becomes readable by anyone")
	h.allow(publish.Stale, "go on although this undoes a release that came out after the build's base")
	h.allow(publish.RolledBack, "go on although this content was rolled back or withdrawn")
	return h
}

// parse completes the options from the flags.
func (h *headWriter) parse() (o publish.Options, err error) {
	o = h.options
	if len(o.Message) > maxMessage {
		return o, verb.Usage(fmt.Errorf("--message has %d bytes, above the limit of %d", len(o.Message), maxMessage))
	}
	o.Allow = map[publish.Hazard]bool{}
	for hazard, allowed := range h.allowed {
		o.Allow[hazard] = *allowed
	}
	if h.cmd.Flags().Changed("rollout") {
		if o.Percent, err = parsePercent(h.rollout); err != nil {
			return o, verb.Usage(fmt.Errorf("--rollout: %w", err))
		}
		if o.Percent == 0 {
			return o, verb.Usage(errors.New("--rollout 0 would give the release to nobody: to withdraw a rollout, run satchel rollout SITE 0"))
		}
	}
	o.Signers, err = h.Signers()
	o.MustSign = h.cmd.Flags().Changed("public-key")
	return o, err
}

// run does an operation on the channel at a location, and reports its result.
func (h *headWriter) run(l destination.Location, operation func(publish.Options) (*publish.Result, error)) error {
	o, err := h.parse()
	if err != nil {
		return err
	}
	var result *publish.Result
	err = h.With(h.cmd.Context(), l, func(s destination.ReadWriter) (err error) {
		bar := verb.NewBar("Uploading ", true)
		o.To, o.Channel, o.Trust, o.Progress = s, l.Channel, h.Verify, bar.Set
		result, err = operation(o)
		bar.Close()
		if err == nil {
			h.report(o, result)
		}
		return err
	})
	if !h.asJSON {
		return err
	}
	return errors.Join(err, verb.PrintJSON(h.cmd.OutOrStdout(), newWritten(l.Channel, o, result, err)))
}

// written is the result of --json.
type written struct {
	verb.Outcome
	Channel  string   `json:"channel"`
	Release  uint64   `json:"release,omitempty"` // absent after a failure, and from a dry run that would make one
	Changed  bool     `json:"changed"`
	DryRun   bool     `json:"dryRun"`
	Rollout  *float64 `json:"rollout,omitempty"` // in percent
	Files    int      `json:"files"`             // uploaded
	Bytes    int64    `json:"bytes"`
	Warnings []string `json:"warnings"`
	Allowed  []string `json:"allowed"`
}

func newWritten(channel string, o publish.Options, r *publish.Result, err error) written {
	w := written{Outcome: verb.OutcomeOf(err), Channel: channel, DryRun: o.DryRun, Warnings: []string{}, Allowed: []string{}}
	if err != nil {
		return w
	}
	w.Changed, w.Files, w.Bytes, w.Allowed = r.Changed, len(r.Uploads), totalSize(r.Uploads), append(w.Allowed, r.Allowed...)
	for _, warning := range r.Warnings {
		w.Warnings = append(w.Warnings, warning.Message)
	}
	if r.Head != nil {
		w.Release = r.Head.Sequence
	}
	if r.Rollout != nil {
		w.Rollout = &r.Rollout.Percent
	}
	return w
}

func (h *headWriter) report(o publish.Options, r *publish.Result) {
	w := h.cmd.ErrOrStderr()
	if o.DryRun && !h.asJSON {
		printFiles(h.cmd.OutOrStdout(), r.Uploads)
	}
	if len(r.Uploads) > 0 && o.DryRun {
		fmt.Fprintf(w, "Would upload %s.\n", describeFiles(r.Uploads))
	} else if len(r.Uploads) > 0 {
		fmt.Fprintf(w, "Uploaded %s.\n", describeFiles(r.Uploads))
	}
	for _, what := range r.Allowed {
		fmt.Fprintln(w, "allowed:", what)
	}
	verb.PrintWarnings(w, r.Warnings)
	switch {
	case !r.Changed:
		fmt.Fprintf(w, "Nothing changed: %s still has %s%s.\n", o.To, verb.NameHead(r.Head), describeAudience(r))
		return
	case o.DryRun:
		fmt.Fprintf(w, "Would give channel %s at %s a new release%s%s.\n", o.Channel, o.To, describeContent(r), describeAudience(r))
	default:
		fmt.Fprintf(w, "%s now has %s%s%s.\n", o.To, verb.NameHead(r.Head), describeContent(r), describeAudience(r))
	}
	if len(destination.MergeRanges(r.Before, r.After...)) > 1 {
		printRanges(w, r.Before, r.After)
	}
}

func describeContent(r *publish.Result) string {
	if r.Restores == 0 {
		return ""
	}
	return fmt.Sprintf(", with the content of release %d", r.Restores)
}

func describeAudience(r *publish.Result) string {
	switch {
	case r.Rollout != nil:
		return fmt.Sprintf(": %v%% of players get the new content, and the others stay on the old", r.Rollout.Percent)
	case r.EndedRollout && destination.SameContent(r.Before, r.After):
		return ": the rollout is withdrawn, and all players get the old content"
	case r.EndedRollout:
		return ": the rollout is over, and all players get this content"
	}
	return ""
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

func totalSize(files []release.File) (bytes int64) {
	for _, f := range files {
		bytes += f.Size
	}
	return bytes
}

func describeFiles(files []release.File) string {
	return fmt.Sprintf("%s (%s)", units.Count(len(files), "file"), units.Bytes(totalSize(files)))
}
