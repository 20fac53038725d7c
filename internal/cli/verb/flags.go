package verb

import (
	"github.com/spf13/cobra"

	"github.com/satchel/satchel/index"
)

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
