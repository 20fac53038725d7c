package playercmd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/loader"
)

func getVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "get --index URL --cache DIR CONCEPT",
		Short: "Write a concept's bytes to stdout",
		Long: `Get resolves a concept for a player, downloads it and what it depends on unless they
are cached, and writes its verified bytes to stdout.`,
		Example: "  satchel get --index https://cdn.example/live.json --cache cache --language de title > title.png",
		Args:    cobra.ExactArgs(1),
	}
	p := newPlayer(cmd)
	_ = cmd.MarkFlagRequired("cache") // it exists
	cmd.ValidArgsFunction = p.completeNames(false)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return p.run(cmd, func(ctx context.Context) error { return p.get(ctx, cmd, args[0]) })
	}
	return cmd
}

func (p *player) get(ctx context.Context, cmd *cobra.Command, concept string) error {
	p.preferKept(loader.Concepts(concept))
	f, err := p.Open(ctx, concept)
	if errors.Is(err, loader.ErrOffline) && p.probe.UsePending(false) {
		if older, olderErr := p.Open(ctx, concept); olderErr == nil {
			cmd.PrintErrln("satchel: the newest index has content that is not cached; using the one before it")
			f, err = older, nil
		}
	}
	if err != nil {
		return err
	}
	defer f.Close()
	// The first pass meets any damage, so that stdout gets all of the content or none.
	for _, out := range []io.Writer{io.Discard, struct{ io.Writer }{cmd.OutOrStdout()}} {
		if _, err := io.Copy(out, io.NewSectionReader(f, 0, f.Size())); err != nil {
			return err
		}
	}
	if p.stale == nil {
		p.finishBackgroundWork(ctx, cmd, concept)
	}
	return nil
}

// improveStallLimit is how long get waits, with no progress, for a better form of what it has served.
const improveStallLimit = time.Second

// finishBackgroundWork waits for the dependencies and better variants that a game would
// bring in the background, since this process is about to end.
func (p *player) finishBackgroundWork(ctx context.Context, cmd *cobra.Command, concept string) {
	x, _ := p.probe.Resolver()
	onlyImproves := func() bool { return x.Kind() != index.Built }
	err := p.waitUnlessStalled(ctx, improveStallLimit, onlyImproves, p.Prefetch(loader.Concepts(concept)).Wait)
	if err != nil && !errors.Is(err, errNoProgress) {
		cmd.PrintErrf("satchel: not all that %s depends on has arrived: %v\n", concept, err)
	}
}

func explainVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "explain --index URL [--cache DIR] CONCEPT",
		Short:   "Say which variant a player gets, and why",
		Example: "  satchel explain --index out/live.json --language fr-CA --quality low title",
		Args:    cobra.ExactArgs(1),
	}
	p := newPlayer(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.ValidArgsFunction = p.completeNames(false)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return p.run(cmd, func(ctx context.Context) error {
			p.preferKept(loader.Concepts(args[0]))
			e, err := p.Explain(ctx, args[0])
			if err != nil {
				return err
			}
			if *asJSON {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(e)
			} else {
				_, err = fmt.Fprint(cmd.OutOrStdout(), e)
			}
			if err == nil && (len(e.Choices) == 0 || !e.Choices[0].Suitable) {
				return loader.ErrNoVariant
			}
			return err
		})
	}
	return cmd
}
