package verb

import (
	"crypto/ed25519"
	"errors"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// SignFlag adds --sign, and returns a function that loads the key, or gives nil.
func SignFlag(cmd *cobra.Command) func() (ed25519.PrivateKey, error) {
	path := cmd.Flags().String("sign", "", "sign the head with the key in `KEYFILE`")
	return func() (ed25519.PrivateKey, error) {
		if *path == "" && cmd.Flags().Changed("sign") { // an unset variable in a script
			return nil, Usage(errors.New("--sign is empty: name the key's file"))
		}
		return destination.LoadKey(*path)
	}
}

// ProfileFlags adds the flags that describe a player.
func ProfileFlags(cmd *cobra.Command) *index.Profile {
	p, flags := new(index.Profile), cmd.Flags()
	flags.StringVar(&p.Language, "language", "", "the player's `LANGUAGE` (default the release's default)")
	flags.StringVar(&p.Quality, "quality", "", "the player's quality `TIER` (default the highest)")
	flags.StringVar(&p.Platform, "platform", "", "the player's `PLATFORM` (default none)")
	flags.StringVar(&p.ClientVersion, "client-version", "", "the game's `VERSION` (default the newest)")
	flags.StringToStringVar(&p.Variables, "var", nil, "one of the game's own variables, as `NAME=VALUE`")
	return p
}
