// Package publishcmd holds the verbs that put releases before players, and look
// after them there.
package publishcmd

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"
)

// Verbs returns publish, promote, rollout, rollback, history, diff, check, prune and serve.
func Verbs() []*cobra.Command {
	return []*cobra.Command{publishVerb(), promoteVerb(), rolloutVerb(), rollbackVerb(), historyVerb(), diffVerb(), checkVerb(), pruneVerb(), serveVerb()}
}

func printJSON[T any](w io.Writer, value T) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(value)
}
