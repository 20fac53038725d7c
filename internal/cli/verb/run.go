// Package verb holds what the satchel command's verbs share: the root command, exit
// statuses, the flags for destinations, keys and profiles, and progress bars.
package verb

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
)

// Exit statuses.
const (
	exitFailure = 1
	exitUsage   = 2
)

type usageError struct{ error }

// Usage marks an error as wrong usage, which exits with status 2.
func Usage(err error) error { return usageError{err} }

// A Group is the verbs under one heading of the help text.
type Group struct {
	Title string
	Verbs []*cobra.Command
}

// Main runs the verb that the process's arguments name and returns the exit
// status. An interrupt cancels the verb's context; a second one ends the process.
func Main(groups ...Group) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	root := &cobra.Command{
		Use:           "satchel",
		Short:         "Build, publish and fetch a game's assets",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	for _, g := range groups {
		root.AddGroup(&cobra.Group{ID: g.Title, Title: g.Title + ":"})
		for _, v := range g.Verbs {
			v.GroupID = g.Title
			root.AddCommand(v)
		}
	}
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"}) // it has just been added
	help.Args = func(_ *cobra.Command, topic []string) error {
		_, _, err := root.Find(topic)
		return err
	}
	// Whatever fails before a verb's own code starts is about its arguments.
	started := false
	beforeEachVerb(root, func(cmd *cobra.Command) {
		started = true
		_, args, _ := root.Find(os.Args[1:]) // that is how cmd was found
		warnOfRepeats(cmd, args)
	})

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(os.Stderr, "satchel:", err)
	if !started || errors.As(err, new(usageError)) {
		fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
		return exitUsage
	}
	return exitFailure
}

// version returns the module's version, which for a checkout is made of its commit.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func beforeEachVerb(cmd *cobra.Command, before func(*cobra.Command)) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			before(cmd)
			return run(cmd, args)
		}
	} else if cmd.HasSubCommands() {
		cmd.RunE = needVerb
	}
	for _, sub := range cmd.Commands() {
		beforeEachVerb(sub, before)
	}
}

// needVerb runs for a command that only groups others.
func needVerb(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unknown command %q for %q", args[0], cmd.CommandPath())
	}
	cmd.SetOut(os.Stderr)
	_ = cmd.Help() // a failed write to stderr has nowhere to be reported
	return errors.New("no command given")
}
