package verb

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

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

// OneLine returns a text as it is, or quoted if it would break a table or steer a terminal.
func OneLine(text string) string {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return strconv.Quote(text)
	}
	return text
}

// PrintJSON prints the result of a verb's --json.
func PrintJSON[T any](w io.Writer, value T) error {
	enc := json.NewEncoder(w)
	enc.SetIndent("", "  ")
	enc.SetEscapeHTML(false)
	return enc.Encode(value)
}

// An Outcome begins the JSON of a verb that prints some even if it fails.
type Outcome struct {
	OK    bool   `json:"ok"`
	Error string `json:"error,omitempty"`
}

// OutcomeOf describes an error, or nil.
func OutcomeOf(err error) Outcome {
	if err != nil {
		return Outcome{Error: err.Error()}
	}
	return Outcome{OK: true}
}
