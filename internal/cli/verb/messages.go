package verb

import (
	"fmt"
	"io"

	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

// PrintWarnings prints a list of problems that did not stop the verb.
func PrintWarnings(w io.Writer, warnings problem.List) {
	for _, line := range warnings.Lines() {
		fmt.Fprintln(w, line)
	}
}

// DescribeHead names a release, such as "signed release 3 of channel live", and
// prints the warning that its outcome may call for.
func DescribeHead(w io.Writer, o destination.Outcome) string {
	WarnOfKey(w, o)
	kind := "release"
	if o.Head.Signatures() > 0 {
		kind = "signed release"
	}
	return fmt.Sprintf("%s %d of channel %s", kind, o.Head.Sequence, o.Head.Channel)
}

// WarnOfKey prints a warning if a head lacks a signer of the one before.
func WarnOfKey(w io.Writer, o destination.Outcome) {
	switch o.Keys {
	case destination.KeysReplaced:
		fmt.Fprintln(w, "warning: the release before was not signed by this key; players accept this one only if their game trusts the new key")
	case destination.KeysDropped:
		fmt.Fprintln(w, "warning: the release before was also signed by another key; games that trust only that one get no more updates")
	}
}
