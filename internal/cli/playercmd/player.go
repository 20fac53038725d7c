// Package playercmd holds the verbs that act as a player does: they read an index
// and fill or inspect a cache.
package playercmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/client/probe"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/loader"
)

// Verbs returns the package's verbs.
func Verbs() []*cobra.Command {
	return []*cobra.Command{getVerb(), prefetchVerb(), exportVerb(), explainVerb(), verifyVerb(), cacheVerb()}
}

// A player is the flags that describe one, and then its loader.
type player struct {
	config             loader.Config
	variables, headers []string
	date, quota, limit string
	keys               *verb.BundleKeys

	*loader.Loader
	probe probe.Probe
	stale error // why the refresh did not succeed

	needsNewest bool // without --offline, a cached index will not do
	onlyLooks   bool // nothing is downloaded but the head and the index
}

func newPlayer(cmd *cobra.Command) *player {
	p := new(player)
	c, f := &p.config, cmd.Flags()
	f.SortFlags = false
	f.StringVar(&c.IndexURL, "index", "", "`URL` or file of the head, plain index or bundle manifest; end it in @N for release N")
	f.StringVar(&c.CacheDir, "cache", "", "the cache's `folder`")
	f.StringVar(&c.Profile.Language, "language", "", "language `tag`, such as pt-BR (default: the system's)")
	f.StringVar(&c.Profile.Quality, "quality", "", "quality `tier`, such as high (default: by this machine)")
	f.StringVar(&c.Profile.Platform, "platform", "", "platform `name` (default: this one)")
	f.StringVar(&c.Profile.User, "user", "", "user `ID`, which decides A/B arms")
	f.StringVar(&c.Profile.ClientVersion, "client-version", "", "the game's `version` (default: the newest)")
	f.StringArrayVar(&p.variables, "var", nil, "a variable of the game's, as `NAME=VALUE`; repeatable")
	f.StringVar(&p.date, "date", "", "judge date windows at this `date`, such as 2030-12-24")
	f.StringArrayVar(&c.PublicKeys, "public-key", nil, "accept only a head signed by this `KEY`; repeatable")
	p.keys = verb.BundleKeyFlag(cmd)
	f.StringVar(&c.Channel, "channel", "", "the channel `name` that the head must have")
	f.BoolVar(&c.Offline, "offline", false, "use only the cache")
	f.StringArrayVar(&c.Mirrors, "mirror", nil, "`URL` of a folder to fail over to; repeatable")
	f.StringArrayVar(&p.headers, "header", nil, "a request header, as `NAME:VALUE`; repeatable")
	f.StringVar(&p.quota, "quota", "", "bound the cache to a `size`, such as 2GB")
	_ = cmd.MarkFlagRequired("index") // these fail only for a flag that does not exist
	_ = cmd.MarkFlagDirname("cache")
	_ = cmd.RegisterFlagCompletionFunc("quality", cobra.FixedCompletions(release.DefaultQualities(), cobra.ShellCompDirectiveNoFileComp))
	return p
}

// selectBundles makes the arguments the names of bundles for a cache, unless the flag that it returns is set.
func (p *player) selectBundles(cmd *cobra.Command) (all *bool) {
	all = cmd.Flags().Bool("all", false, "every concept, in a bundle or not")
	_ = cmd.MarkFlagRequired("cache") // it exists
	cmd.ValidArgsFunction = p.completeNames(true)
	cmd.Args = func(_ *cobra.Command, bundles []string) error {
		if *all == (len(bundles) > 0) {
			return errors.New("give either --all or the names of bundles")
		}
		return nil
	}
	return all
}

// parse turns the flags that are text into the configuration.
func (p *player) parse(cmd *cobra.Command) (err error) {
	c := &p.config
	for _, name := range []string{"index", "cache"} {
		if f := cmd.Flag(name); f.Changed && strings.TrimSpace(f.Value.String()) == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	if c.Connections < 0 {
		return errors.New("--connections is negative")
	}
	c.Profile.Variables, c.Header = map[string]string{}, http.Header{}
	for _, v := range p.variables {
		name, value, ok := strings.Cut(v, "=")
		if !ok || name == "" {
			return fmt.Errorf("--var %q: want NAME=VALUE", v)
		}
		c.Profile.Variables[name] = value
	}
	for _, h := range p.headers {
		name, value, ok := strings.Cut(h, ":")
		if !ok {
			return errors.New("--header: want NAME:VALUE")
		}
		c.Header.Add(strings.TrimSpace(name), strings.TrimSpace(value))
	}
	for _, key := range c.PublicKeys {
		if _, err := release.ParsePublicKey(key); err != nil {
			return fmt.Errorf("--public-key: %w", err)
		}
	}
	if p.date != "" {
		if c.Profile.Time, err = time.Parse(time.DateOnly, p.date); err != nil {
			if c.Profile.Time, err = time.Parse(time.RFC3339, p.date); err != nil {
				return fmt.Errorf("--date %q: want 2030-12-24 or 2030-12-24T18:00:00Z", p.date)
			}
		}
	}
	for text, size := range map[*string]*int64{&p.quota: &c.Quota, &p.limit: &c.Bandwidth} {
		if *text != "" {
			if *size, err = units.ParseBytes(*text); err != nil {
				return err
			}
		}
	}
	return c.Profile.Validate()
}

// run opens the loader, refreshes its index, and calls work.
func (p *player) run(cmd *cobra.Command, work func(context.Context) error) (err error) {
	if err := p.parse(cmd); err != nil {
		return verb.Usage(err)
	}
	secrets, err := p.keys.Load()
	if err != nil {
		return err
	}
	if err := p.pinIfNumbered(cmd.Context()); err != nil {
		return err
	}
	p.config.Workers = runtime.GOMAXPROCS(0) // there is no game to leave a core to
	if p.Loader, err = p.open(); err != nil {
		return err
	}
	defer func() {
		if closeErr := p.Close(); err == nil {
			err = closeErr
		}
	}()
	p.probe = probe.Of(p.Loader)
	if err := p.refresh(cmd); err != nil {
		return err
	}
	// An index that waits for its kept bundles is still the newest.
	p.probe.UsePending(true)
	for _, bundle := range slices.Sorted(maps.Keys(secrets)) {
		if err := p.Unlock(cmd.Context(), secrets[bundle].Text()); err != nil {
			return fmt.Errorf("--key %s: %w", bundle, err)
		}
	}
	return cmp.Or(work(cmd.Context()), p.staleErr())
}

// staleErr returns the refresh's failure, if that is the command's too.
func (p *player) staleErr() error {
	if p.stale == nil || !p.needsNewest || p.config.Offline {
		return nil
	}
	return fmt.Errorf("%w; to make do with the cached index, give --offline", p.stale)
}

func (p *player) open() (*loader.Loader, error) {
	c := p.config
	if !p.onlyLooks {
		return loader.Open(c)
	}
	c.Activation, c.Offline = loader.Ask, true // until the start is over, at which even Ask may take an update
	l, err := loader.Open(c)
	if err == nil {
		l.PauseBackground(true)
		_ = probe.Of(l).AwaitRefresh(context.Background()) // it fails at once
		l.SetOffline(p.config.Offline)
	}
	return l, err
}

// preferKept goes back to the current index for kept content, if there is no network with
// which to complete the newest. Otherwise a bundle could be read as a mix of two releases.
func (p *player) preferKept(c loader.Content) {
	if errors.Is(p.stale, loader.ErrOffline) && p.probe.Requires(c.Concepts, c.Bundles, c.All) {
		p.probe.UsePending(false)
	}
}

// refreshStallLimit is how long a refresh may make no progress, if a cached index will do and the
// host is not giving a newer one.
const refreshStallLimit = 3 * time.Second

// refresh waits for the newest index, and says so if an older one has to serve.
func (p *player) refresh(cmd *cobra.Command) error {
	cached := p.probe.HasIndex() // later, it may be one that this refresh has brought
	wait := p.probe.AwaitRefresh
	if p.onlyLooks {
		wait = p.Refresh // the first one was offline
	}
	mayGiveUp := func() bool { return cached && !p.needsNewest && !p.probe.ReceivingIndex() }
	err := p.waitUnlessStalled(cmd.Context(), refreshStallLimit, mayGiveUp, wait)
	if cmd.Context().Err() != nil {
		return err
	}
	if errors.Is(err, errNoProgress) {
		err = fmt.Errorf("gave up on a newer index after %v without progress", refreshStallLimit)
	}
	p.stale = err
	switch {
	case err == nil:
	case !p.probe.HasIndex() && p.config.Offline:
		return fmt.Errorf("%w, and the cache has no index for this URL", loader.ErrOffline)
	case !p.probe.HasIndex():
		return err
	case p.config.Offline:
	case p.needsNewest && p.probe.UsePending(true): // it fails in the end, after getting what it can
	case p.needsNewest:
		return p.staleErr()
	case !cached || p.probe.UsePending(true):
		cmd.PrintErrf("satchel: %v; using the newest index that has arrived\n", err)
	default:
		cmd.PrintErrf("satchel: %v; using the cached index\n", err)
	}
	return nil
}

// completeNames offers the concepts or bundles of the cached index.
func (p *player) completeNames(bundles bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, prefix string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
		p.config.Offline = true
		if !cmd.Flag("cache").Changed || checkCache(p.config.CacheDir) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		_ = p.run(cmd, func(context.Context) error { // with no index there is nothing to offer
			x, _ := p.probe.Resolver()
			if x == nil {
				return nil
			}
			if bundles {
				for _, b := range x.Bundles() {
					names = append(names, b.Name)
				}
				return nil
			}
			for name := range x.Concepts(prefix) {
				if !strings.HasPrefix(name, prefix) || len(names) == 1000 {
					break
				}
				names = append(names, name)
			}
			return nil
		})
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

var errNoProgress = errors.New("no progress")

// waitUnlessStalled returns the result of wait, which must be able to wait again after its
// context has ended. If no byte arrives for that long, and mayGiveUp, it returns errNoProgress.
func (p *player) waitUnlessStalled(ctx context.Context, limit time.Duration, mayGiveUp func() bool, wait func(context.Context) error) error {
	const step = 100 * time.Millisecond
	for moved, bytes := time.Now(), p.Stats().Bytes; ; {
		stepCtx, cancel := context.WithTimeout(ctx, step)
		err := wait(stepCtx)
		waiting := stepCtx.Err() != nil && errors.Is(err, stepCtx.Err())
		cancel()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if !waiting {
			return err
		}
		if now := p.Stats().Bytes; now != bytes {
			moved, bytes = time.Now(), now
		}
		if time.Since(moved) >= limit && mayGiveUp() {
			return errNoProgress
		}
	}
}
