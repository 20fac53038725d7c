// Package buildcmd holds the verbs that turn a folder of assets into a release.
package buildcmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/scaffold"
	"github.com/satchel/satchel/internal/pipeline/scan"
)

// Verbs returns init, build, bake, gen and keygen.
func Verbs() []*cobra.Command {
	return []*cobra.Command{initVerb(), buildVerb(), bakeVerb(), genVerb(), keygenVerb()}
}

func require(cmd *cobra.Command, flag string) {
	if err := cmd.MarkFlagRequired(flag); err != nil {
		panic(err) // the flag is misspelt
	}
}

func keygenVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keygen [--bundle] KEYFILE",
		Short: "Make a signing key, or the key of a locked bundle",
		Long: `Write a new Ed25519 signing key to KEYFILE, and print its public key on stdout.
Give the public key to the game, and KEYFILE to --sign.

With --bundle, write the key of a locked bundle. Give KEYFILE to --key, and its
text to the games that may unlock the bundle.`,
		Example: "  satchel keygen release.key > release.pub\n  satchel keygen --bundle crypt.key",
		Args:    cobra.ExactArgs(1),
	}
	forBundle := cmd.Flags().Bool("bundle", false, "make the key of a locked bundle")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		const wrote = "Wrote the %s key to %s. Keep it secret, and keep a copy.\n"
		if *forBundle {
			err := destination.GenerateBundleKey(args[0])
			if err == nil {
				cmd.PrintErrf(wrote, "bundle's", args[0])
			}
			return err
		}
		public, err := destination.GenerateKey(args[0])
		if err != nil {
			return err
		}
		cmd.PrintErrf(wrote, "signing", args[0])
		_, err = fmt.Fprintln(cmd.OutOrStdout(), release.FormatPublicKey(public))
		return err
	}
	return cmd
}

func initVerb() *cobra.Command {
	return &cobra.Command{
		Use:   "init [SRC]",
		Short: "Write a satchel.toml from what a folder holds",
		Long: `Write a short, commented satchel.toml into SRC, or the current folder. Every
concept and bundle keeps its name. Where the names of files suggest languages,
quality tiers or platforms, a comment offers to make variants of them. It never
replaces a manifest.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			source := "."
			if len(args) > 0 {
				source = args[0]
			}
			path := filepath.Join(source, config.FileName)
			if _, err := os.Lstat(path); err == nil {
				return fmt.Errorf("%s already exists: edit it, or remove it first", path)
			}
			plan, err := planOnce(cmd.Context(), scan.Options{Source: source})
			if err != nil {
				return err
			}
			f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
			if err != nil {
				return err
			}
			_, err = f.WriteString(scaffold.Manifest(plan))
			if err := errors.Join(err, f.Close()); err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s from %s. Look it over, then run satchel build.\n", path, units.Count(len(plan.Index.Concepts), "file"))
			return nil
		},
	}
}
