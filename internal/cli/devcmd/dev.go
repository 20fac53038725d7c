// Package devcmd holds the verb that serves a source folder to running games.
package devcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/dev/devserver"
	"github.com/satchel/satchel/internal/dev/inspector"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/workdir"
)

const tokenVariable = "SATCHEL_CONSOLE_TOKEN"

// Verbs returns dev.
func Verbs() []*cobra.Command { return []*cobra.Command{devVerb()} }

// A dev is one run of the verb.
type dev struct {
	options             devserver.Options
	addr                string
	base, clientVersion string
	game, token         string
	sites               *verb.Destinations
	secrets             map[string]seal.Secret
	log                 *log.Logger
}

func devVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dev SRC",
		Short: "Serve a folder of assets, and show each save in the running game",
		Long: `Serve a folder of assets as a private channel, and rebuild it on every save. A game
whose loader has Watch set and this server's index URL swaps each change in as it
runs. A broken file leaves its last good version in place. Nothing is written to SRC.
Locked bundles in SRC are served in the open; --key opens those of a --base.

The server's front page is the inspector, which shows the concepts, the problems and
what a running game is loading.`,
		Example: `  satchel dev assets
  satchel dev my-changes --base https://cdn.example.com/game/live.json`,
		Args: cobra.ExactArgs(1),
	}
	d, flags := new(dev), cmd.Flags()
	flags.StringVar(&d.addr, "addr", "127.0.0.1:8080", "listen on this `HOST:PORT`; port 0 picks a free one")
	flags.StringVar(&d.base, "base", "", "lay SRC over the release at this `URL` or folder")
	flags.StringVar(&d.clientVersion, "client-version", "", "take the base's content for this `VERSION` (default the newest)")
	flags.BoolVar(&d.options.Poll, "poll", false, "compare file dates, for a network or shared drive that reports no changes")
	flags.StringArrayVar(&d.options.Origins, "allow-origin", nil, "let a browser game at this `ORIGIN` read the content, besides those on loopback")
	flags.StringArrayVar(&d.options.Hosts, "allow-host", nil, "serve content under this host `NAME`, besides localhost and IP addresses")
	flags.StringVar(&d.game, "game", "", "inspect the game whose console is at this `HOST:PORT` (default those on this machine)")
	flags.StringVar(&d.token, "token", "", "the `TOKEN` for --game (default $"+tokenVariable+")")
	keys := verb.BundleKeyFlag(cmd)
	d.sites = verb.DestinationFlags(cmd).WithPublicKey(cmd, "refuse a base that this `KEY` did not sign")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		d.options.Source, d.log = args[0], log.New(cmd.ErrOrStderr(), "", 0)
		if err := d.checkFlags(); err != nil {
			return verb.Usage(err)
		}
		var err error
		if d.secrets, err = keys.Load(); err != nil {
			return err
		}
		// A game that connects during the first build waits for it in the backlog.
		listener, err := net.Listen("tcp", d.addr)
		if err != nil {
			return fmt.Errorf("%w: choose another --addr", err)
		}
		if err := d.run(cmd.Context(), listener); cmd.Context().Err() == nil {
			return err
		}
		return nil // an interrupt is how it ends
	}
	return cmd
}

func (d *dev) checkFlags() error {
	host, port, err := net.SplitHostPort(d.addr)
	if err != nil {
		return fmt.Errorf("--addr %s is not HOST:PORT: want one such as 127.0.0.1:8080", d.addr)
	}
	if host == "" || host == "localhost" {
		d.addr = net.JoinHostPort("127.0.0.1", port)
	} else {
		d.options.Hosts = append(d.options.Hosts, host)
	}
	for _, origin := range d.options.Origins {
		if u, err := url.Parse(origin); err != nil || u.Scheme == "" || u.Host == "" || len(u.Path) > 1 {
			return fmt.Errorf("--allow-origin %s is not an origin: want one such as https://game.example.com", origin)
		}
	}
	if d.token != "" && d.game == "" {
		return errors.New("--token is for the console that --game names: give its HOST:PORT")
	}
	if d.clientVersion == "" {
		return nil
	}
	if d.base == "" {
		return errors.New("--client-version chooses among the contents of a --base: give one")
	}
	return release.CheckVersion(d.clientVersion)
}

func (d *dev) run(ctx context.Context, listener net.Listener) (err error) {
	defer listener.Close()
	private := listener // where the inspector is, out of other machines' reach
	if !devserver.IsLoopback(devserver.Hostname(listener.Addr().String())) {
		if private, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
			return err
		}
		defer private.Close()
	}
	if d.base != "" {
		if d.options.Base, err = d.openBase(ctx); err != nil {
			return fmt.Errorf("--base: %w", err)
		}
	}
	state, err := workdir.Claim("dev", d.options.Source)
	if err != nil {
		return err
	}
	defer state.Release()
	report := &reporter{log: d.log}
	d.options.State, d.options.Built, d.options.Warn = state.Path, report.built, report.warn
	server, err := devserver.Start(ctx, d.options)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()

	d.log.Printf("Serving %s. The index URL is http://%s%s", d.options.Source, reachableAt(listener.Addr()), devserver.HeadPath)
	group, ctx := errgroup.WithContext(ctx)
	page := inspector.New(inspector.Options{
		Server: server, Title: filepath.Base(server.Root()),
		Game: d.game, Token: strings.TrimSpace(cmp.Or(d.token, os.Getenv(tokenVariable))),
	})
	if private != listener {
		d.log.Print("warning: anyone who can reach that address can read these assets")
		group.Go(func() error { return d.serve(ctx, listener, server) })
	}
	d.log.Printf("The inspector is at http://%s/", private.Addr())
	group.Go(func() error { return d.serve(ctx, private, page) })
	return group.Wait()
}

// reachableAt spells out an address that stands for all of this machine's.
func reachableAt(addr net.Addr) string {
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return fmt.Sprintf("THIS-MACHINE'S-IP:%d", tcp.Port)
	}
	return addr.String()
}

func (d *dev) serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute, ErrorLog: d.log}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (d *dev) openBase(ctx context.Context) (*devserver.Base, error) {
	reader, head, err := d.sites.Release(ctx, d.base)
	if err != nil {
		return nil, err
	}
	o, err := head.IndexFor(d.clientVersion)
	if err != nil {
		return nil, err
	}
	x, err := destination.ReadIndex(ctx, reader, o)
	if err == nil {
		err = destination.CheckKeys(d.secrets, x)
	}
	if err == nil {
		x, reader, err = destination.Unlock(ctx, reader, x, d.secrets)
	}
	if err != nil {
		return nil, err
	}
	x.Locks = nil // the server has none of their files
	d.log.Printf("Laying %s over release %d of channel %q at %s.", d.options.Source, head.Sequence, head.Channel, reader)
	return &devserver.Base{Site: reader, Index: x}, nil
}
