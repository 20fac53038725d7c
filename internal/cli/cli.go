// Package cli puts the satchel command together.
package cli

import (
	"github.com/satchel/satchel/internal/cli/buildcmd"
	"github.com/satchel/satchel/internal/cli/ctlcmd"
	"github.com/satchel/satchel/internal/cli/devcmd"
	"github.com/satchel/satchel/internal/cli/playercmd"
	"github.com/satchel/satchel/internal/cli/publishcmd"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/cli/webcmd"
)

// Groups returns every verb.
func Groups() []verb.Group {
	return []verb.Group{
		{Title: "Make a release", Verbs: append(buildcmd.Verbs(), webcmd.Verbs()...)},
		{Title: "Publish it", Verbs: publishcmd.Verbs()},
		{Title: "Act as a player", Verbs: playercmd.Verbs()},
		{Title: "Work on a running game", Verbs: append(devcmd.Verbs(), ctlcmd.Verbs()...)},
	}
}

// Main runs the command and returns its exit status.
func Main() int { return verb.Main(Groups()...) }
