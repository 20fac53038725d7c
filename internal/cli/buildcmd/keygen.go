package buildcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

func keygenVerb() *cobra.Command {
	return &cobra.Command{
		Use:   "keygen KEYFILE",
		Short: "Make a signing key, and print its public key",
		Long: `Write a new Ed25519 signing key to KEYFILE, and print its public key on stdout.
Give the public key to the game, and KEYFILE to --sign.`,
		Example: "  satchel keygen release.key > release.pub",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			public, err := destination.GenerateKey(args[0])
			if err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "Wrote the signing key to %s. Keep it secret, and keep a copy.\n", args[0])
			_, err = fmt.Fprintln(cmd.OutOrStdout(), release.FormatPublicKey(public))
			return err
		},
	}
}
