package verb

import (
	"fmt"
	"io"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/problem"
)

// PrintWarnings prints a list of problems that did not stop the verb.
func PrintWarnings(w io.Writer, warnings problem.List) {
	for _, line := range warnings.Lines() {
		fmt.Fprintln(w, line)
	}
}

// DescribeHead is [NameHead] for a build, and prints the warning that its keys may call for.
func DescribeHead(w io.Writer, o destination.Outcome) string {
	if warning := o.Keys.Warning(); warning != "" {
		fmt.Fprintln(w, "warning:", warning)
	}
	return NameHead(o.Head)
}

// NameHead names a release, such as "signed release 3 of channel live".
func NameHead(h *release.Head) string {
	kind := "release"
	if h.Signatures() > 0 {
		kind = "signed release"
	}
	return fmt.Sprintf("%s %d of channel %s", kind, h.Sequence, h.Channel)
}
