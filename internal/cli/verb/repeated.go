package verb

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// warnOfRepeats names each flag that args give more than once although only its last
// value counts. For a flag of NAME=VALUE pairs, that is a NAME given twice.
func warnOfRepeats(cmd *cobra.Command, args []string) {
	counts := map[string]int{}
	count := func(name string) {
		counts[name]++
		if counts[name] == 2 {
			cmd.PrintErrf("warning: --%s is given more than once, and only the last counts\n", name)
		}
	}
	// These arguments have been parsed once already, and this pass sets nothing.
	_ = cmd.Flags().ParseAll(args, func(f *pflag.Flag, value string) error {
		placeholder, _ := pflag.UnquoteUsage(f)
		_, takesSeveral := f.Value.(pflag.SliceValue)
		if placeholder == "NAME=VALUE" {
			name, _, _ := strings.Cut(value, "=")
			count(f.Name + " " + name)
		} else if !takesSeveral {
			count(f.Name)
		}
		return nil
	})
}
