package publishcmd

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/dev/localhost"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

func serveVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve DIR",
		Short: "Serve a built folder on loopback, as slowly and badly as you like",
		Long: `Serve a built folder on loopback as a CDN would, with ranges, CORS and cache
headers. The flags imitate a poor connection.`,
		Example: "  satchel serve dist --latency 150ms --bandwidth 2Mbit --drop 0.1",
		Args:    cobra.ExactArgs(1),
	}
	var o localhost.Options
	flags := cmd.Flags()
	addr := flags.String("addr", "127.0.0.1:8080", "listen on this loopback `HOST:PORT`; port 0 picks a free one")
	bandwidth := flags.String("bandwidth", "", "the `RATE` a second that all connections share, such as 500kB or 10Mbit")
	quiet := flags.Bool("quiet", false, "do not log requests")
	flags.DurationVar(&o.Latency, "latency", 0, "wait this `TIME` before each response")
	flags.Float64Var(&o.Drop, "drop", 0, "cut this `SHARE` of responses short, from 0 to 1")
	flags.Uint64Var(&o.Seed, "seed", 0, "a `NUMBER` that makes --drop repeatable (default random)")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		listen, err := loopback(*addr)
		if err == nil && *bandwidth != "" {
			o.Bandwidth, err = units.ParseBytes(*bandwidth)
		}
		if validDrop := o.Drop >= 0 && o.Drop <= 1; err == nil && (!validDrop || o.Latency < 0) {
			err = errors.New("--drop must be from 0 to 1, such as 0.1 for a tenth, and --latency cannot be negative")
		}
		if err != nil {
			return verb.Usage(err)
		}
		if !flags.Changed("seed") {
			o.Seed = rand.Uint64()
		}
		logger := log.New(cmd.ErrOrStderr(), "", 0)
		if !*quiet {
			o.Log = func(a localhost.Access) { logger.Print(describeAccess(a)) }
		}
		root, err := os.OpenRoot(args[0])
		if err != nil {
			return err
		}
		defer root.Close()
		listener, err := net.Listen("tcp", listen)
		if err != nil {
			return fmt.Errorf("%w: choose another --addr", err)
		}
		head := destination.HeadPath(destination.DefaultChannel)
		_, noHead := root.Stat(head)
		_, noPage := root.Stat("index.html")
		if noHead != nil && noPage == nil {
			logger.Printf("Serving %s. The page is at http://%s/", args[0], listener.Addr())
		} else {
			logger.Printf("Serving %s. The index URL is http://%s/%s", args[0], listener.Addr(), head)
		}
		if noHead != nil && noPage != nil {
			logger.Printf("warning: %s has no %s yet", args[0], head)
		}
		server := &http.Server{Handler: localhost.New(root.FS(), o), ReadHeaderTimeout: time.Minute, ErrorLog: logger}
		return serveUntil(cmd.Context(), server, listener)
	}
	return cmd
}

// serveUntil gives the last requests a moment to end, and to be logged.
func serveUntil(ctx context.Context, server *http.Server, listener net.Listener) error {
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}

// loopback returns the address to listen on, which no other machine can reach.
func loopback(addr string) (string, error) {
	host, port, err := net.SplitHostPort(addr)
	if host == "" || host == "localhost" {
		host = "127.0.0.1"
	}
	if err != nil || !net.ParseIP(host).IsLoopback() {
		return "", fmt.Errorf("--addr %s is not a loopback address: want one such as 127.0.0.1:8080", addr)
	}
	return net.JoinHostPort(host, port), nil
}

func describeAccess(a localhost.Access) string {
	line := fmt.Sprintf("%d %9s  %s %s", a.Status, units.Bytes(a.Bytes), a.Method, a.Path)
	if a.Range != "" {
		line += fmt.Sprintf(" %.60q", a.Range)
	}
	if a.Dropped {
		line += " (dropped)"
	}
	return line
}
