// Package publishcmd holds the verbs that put releases before players, and look
// after them there.
package publishcmd

import "github.com/spf13/cobra"

// Verbs returns publish, promote, rollout, rollback, history, list, diff, check, prune and serve.
func Verbs() []*cobra.Command {
	return []*cobra.Command{publishVerb(), promoteVerb(), rolloutVerb(), rollbackVerb(), historyVerb(), listVerb(), diffVerb(), checkVerb(), pruneVerb(), serveVerb()}
}
