// Package webcmd holds the verb that builds a game for the browser.
package webcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/web"
)

// Verbs returns web.
func Verbs() []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "web PACKAGE --out DIR",
		Short: "Build a game for the browser, with a page that also starts offline",
		Long: `Build a game into a folder for any static host: the program, a page that shows
its download, and a service worker that starts it offline. Building into the
same folder again makes an update, with patches for returning players. In a
clean checkout, name the live site with --base.

PACKAGE is the game's main package, as a folder or an import path.

The page fetches the index and the core assets while the program is still
downloading. It finds them by --content or --index, or else in DIR/content. It
guesses the language and the quality as the loader detects them. If the game
sets its own, name them here.`,
		Example: `  satchel web . --out site --content dist
  satchel web . --out site --content dist --base https://example.com/game/
  satchel web ./cmd/game --out site --index https://cdn.example.com/game/live.json`,
		Args: cobra.ExactArgs(1),
	}
	var o web.Options
	var content web.Content
	flags := cmd.Flags()
	flags.StringVar(&o.Out, "out", "", "write into `DIR`")
	flags.StringVar(&o.Base, "base", "", "update the `SITE` that players have, a URL or a folder (default DIR)")
	flags.StringVar(&o.ID, "id", "", "the `NAME` under which a browser stores the game (default the earlier build's)")
	flags.IntVar(&o.Keep, "keep", web.DefaultKeep, "keep this `NUMBER` of releases of each channel in DIR/content")
	along := flags.String("content", "", "copy this `RELEASE` to DIR/content, without other platforms' variants")
	flags.StringVar(&content.URL, "index", "", "the game's IndexURL, for content that is published at this `URL`")
	flags.StringVar(&o.Page, "page", "", "your own page: an HTML `FILE`, or a folder with an index.html")
	flags.StringArrayVar(&o.AllowSecrets, "allow-secret", nil, "publish this `FILE` of the page, although it holds a key or a password")
	flags.BoolVar(&o.AllowLoss, "allow-loss", false, "go on although locked content becomes readable by anyone, or gets another key")
	flags.StringVar(&o.Title, "title", "", "the game's `NAME` on the page (default the package's)")
	flags.StringSliceVar(&o.Tags, "tags", nil, "build `TAGS`, as for go build")
	flags.StringVar(&o.LinkerFlags, "ldflags", "", "more linker `FLAGS`, as for go build")
	flags.StringVar(&content.Profile.Language, "language", "", "the `LANGUAGE` that the game starts in (default the browser's)")
	flags.StringVar(&content.Profile.Quality, "quality", "", "the quality `TIER` that the game starts in (default the detected one)")
	flags.StringVar(&content.Profile.ClientVersion, "client-version", "", "the game's `VERSION` (default the newest)")
	flags.StringToStringVar(&content.Profile.Variables, "var", nil, "a variable that the game starts with, as `NAME=VALUE`")
	cmd.MarkFlagsMutuallyExclusive("content", "index")
	destinations := verb.DestinationFlags(cmd).WithChannel(cmd, "the `CHANNEL` of the content")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if o.Out == "" {
			return verb.Usage(errors.New("--out is missing: name the folder to write into"))
		}
		if o.Keep < 1 {
			return verb.Usage(errors.New("--keep must be at least 1"))
		}
		var err error
		if release := cmp.Or(*along, content.URL); release != "" {
			o.Content, err = locate(cmd.Context(), destinations, release, content)
		} else {
			o.Content, err = findInOutput(destinations, o.Out, content)
		}
		if err != nil {
			return err
		}
		o.Package = args[0]
		fmt.Fprintf(cmd.ErrOrStderr(), "Compiling %s for the browser.\n", o.Package)
		r, err := web.Build(cmd.Context(), o)
		if err == nil {
			report(cmd.ErrOrStderr(), o.Out, r)
		}
		return err
	}
	return []*cobra.Command{cmd}
}

// findInOutput returns the release that the output folder already holds, or nil.
func findInOutput(destinations *verb.Destinations, out string, c web.Content) (*web.Content, error) {
	l, err := destinations.Locate(filepath.Join(out, web.ContentFolder))
	if err != nil {
		return nil, err
	}
	c.Files, c.Channel, c.URL = destination.NewFolder(l.Folder), l.Channel, web.ContentFolder+"/"+destination.HeadPath(l.Channel)
	if _, err = os.Stat(filepath.Join(out, c.URL)); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return &c, err
}

// locate fills in where the content's files are.
func locate(ctx context.Context, destinations *verb.Destinations, release string, c web.Content) (*web.Content, error) {
	l, err := destinations.Locate(release)
	if err != nil {
		return nil, err
	}
	if c.URL != "" && l.Release != 0 {
		return nil, verb.Usage(errors.New("--index is the URL that the game opens, which gives the newest release: for one release, use --content"))
	}
	if c.URL != "" {
		if l.URL == nil || !strings.HasPrefix(l.URL.Scheme, "http") {
			return nil, verb.Usage(errors.New("--index needs the http or https URL that the game opens; for a folder or a bucket, use --content"))
		}
		if !strings.HasSuffix(c.URL, ".json") && !strings.Contains(c.URL, "?") {
			c.URL = strings.TrimSuffix(c.URL, "/") + "/" + destination.HeadPath(l.Channel)
		}
	}
	c.Channel = l.Channel
	files, _, err := destinations.ReleaseAt(ctx, l)
	c.Files = l.At(files)
	return &c, err
}

func report(w io.Writer, out string, r *web.Result) {
	fmt.Fprintf(w, "Built %s: %s, %s in all. The largest is %s, of %s.\n", out, units.Count(r.Files, "file"), units.Bytes(r.Bytes), r.Largest, units.Bytes(r.LargestSize))
	refusals := r.Refusals()
	for _, refusal := range refusals {
		fmt.Fprintf(w, "That is too much for a common host: %s.\n", refusal)
	}
	if len(refusals) > 0 && r.ForReplaced > 0 {
		fmt.Fprintf(w, "--keep 1 would drop up to %s of earlier releases.\n", units.Count(r.ForReplaced, "file"))
	}
	fmt.Fprintf(w, "The program is %s, and a download of %s.\n", units.Bytes(r.ProgramSize), units.Bytes(r.Download))
	if len(r.Patches) > 0 {
		fmt.Fprintf(w, "Players of %s get a patch, of %s at most.\n", units.Count(len(r.Patches), "earlier build"), units.Bytes(slices.Max(r.Patches)))
	}
	if r.LocalID {
		fmt.Fprintf(w, "Browsers store the game under an ID that is this folder's. To keep it in another checkout, give --base or --id %s.\n", r.ID)
	}
	if r.NoBase {
		fmt.Fprintln(w, "--base has no earlier build, so there are no patches. Unless this is the first upload, check the address.")
	}
	for _, err := range r.Lost {
		fmt.Fprintf(w, "Players of an earlier build get no patch, since it cannot be read: %v\n", err)
	}
	if len(r.LeftOut) > 0 {
		fmt.Fprintf(w, "Left out %s of the page, such as %q.\n", units.Count(len(r.LeftOut), "layered art source"), r.LeftOut[0])
	}
	if !r.Small {
		fmt.Fprintln(w, "The game does not compile with the tag satchel_small, so it is about 1.5 MB larger. That tag removes Config.HTTPClient and Config.PrepareRequest.")
	}
	if r.IndexURL != "" {
		fmt.Fprintf(w, "The game must open the IndexURL %q.\n", r.IndexURL)
	} else {
		fmt.Fprintln(w, "The site has no content. If the game loads any, give --content or --index.")
	}
	if strings.Contains(out, " ") {
		out = `"` + out + `"` // not %q, which would double the backslashes of Windows
	}
	fmt.Fprintf(w, "To try it: satchel serve %s\n", out)
}
