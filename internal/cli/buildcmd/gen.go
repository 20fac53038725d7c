package buildcmd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"go/build"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/base/textfile"
	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/scaffold"
	"github.com/satchel/satchel/internal/pipeline/scan"
)

func genVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gen (SRC | RELEASE)",
		Short: "Write Go constants for concepts and bundles",
		Long: `Write a Go constant for every concept and bundle, so that a mistyped name fails
to compile. The names come from a source folder, a built folder or a published URL.`,
		Example: "  //go:generate satchel gen ../assets --out names.go",
		Args:    cobra.ExactArgs(1),
	}
	out := cmd.Flags().String("out", "", "write to `FILE` (default stdout)")
	check := cmd.Flags().Bool("check", false, "write nothing, and fail if FILE is out of date")
	pkg := cmd.Flags().String("package", "", "the Go package's `NAME` (default that of the files beside FILE, or assets)")
	sites := verb.DestinationFlags(cmd).WithChannel(cmd, "the `CHANNEL` of a release")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *check && *out == "" {
			return errors.New("--check needs the file to compare with: add --out FILE")
		}
		x, err := indexOf(cmd.Context(), sites, args[0])
		if err != nil {
			return err
		}
		source, err := scaffold.Constants(x, cmp.Or(*pkg, packageBeside(*out), "assets"))
		if err != nil {
			return err
		}
		if *out == "" {
			_, err := cmd.OutOrStdout().Write(source)
			return err
		}
		if *check {
			return checkConstants(*out, source)
		}
		old, _ := os.ReadFile(*out) // it need not exist
		if len(old) > 0 && !bytes.HasPrefix(asWritten(old), []byte(scaffold.ConstantsHeader)) {
			return fmt.Errorf("satchel gen did not write %s, so it will not replace it: choose another file", *out)
		}
		if err := os.MkdirAll(filepath.Dir(*out), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(*out, source, 0o666); err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s: %s and %s.\n", *out, units.Count(len(x.Concepts), "concept"), units.Count(len(x.Bundles), "bundle"))
		return nil
	}
	return cmd
}

// checkConstants fails unless a file holds the wanted source, and names what differs.
func checkConstants(path string, want []byte) error {
	const advice = "run the same command without --check"
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s does not exist: %s", path, advice)
	}
	if err != nil || bytes.Equal(asWritten(data), want) {
		return err
	}
	had, has := constantValues(asWritten(data)), constantValues(want)
	return fmt.Errorf("%s is out of date: %s%s%s", path, advice, listMissing("gone", had, has), listMissing("new", has, had))
}

var constantValue = regexp.MustCompile(`(?m) = (".*")$`)

// constantValues returns the quoted names in a generated file.
func constantValues(source []byte) map[string]bool {
	values := map[string]bool{}
	for _, m := range constantValue.FindAllSubmatch(source, -1) {
		values[string(m[1])] = true
	}
	return values
}

// listMissing returns a line with the first few names that other lacks, or "".
func listMissing(label string, names, other map[string]bool) string {
	const shown = 10
	missing := slices.DeleteFunc(slices.Sorted(maps.Keys(names)), func(name string) bool { return other[name] })
	if len(missing) == 0 {
		return ""
	}
	if len(missing) > shown {
		missing = append(missing[:shown], fmt.Sprintf("and %d more", len(missing)-shown))
	}
	return "\n" + label + ": " + strings.Join(missing, ", ")
}

// asWritten undoes what Git or an editor may have done to a generated file.
func asWritten(data []byte) []byte {
	text, _ := textfile.Decode(data) // what is not text was not generated
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
}

// indexOf returns a release's newest index, or a source folder's.
func indexOf(ctx context.Context, sites *verb.Destinations, arg string) (*release.Index, error) {
	l, err := sites.Locate(arg)
	if err != nil {
		return nil, err
	}
	r, head, err := sites.ReleaseAt(ctx, l)
	if err == nil {
		return destination.ReadIndex(ctx, r, head.Indexes[len(head.Indexes)-1].Object)
	}
	if l.Folder != arg || scan.IsOutput(arg) {
		return nil, err
	}
	p, err := planOnce(ctx, scan.Options{Source: arg, NamesOnly: true})
	if err != nil {
		return nil, err
	}
	return p.Index, p.Problems.Err()
}

// planOnce plans a source folder, and keeps no state.
func planOnce(ctx context.Context, o scan.Options) (_ *scan.Plan, err error) {
	if o.State, err = os.MkdirTemp("", "satchel-plan"); err != nil {
		return nil, err
	}
	defer os.RemoveAll(o.State)
	planner, err := scan.New(o)
	if err != nil {
		return nil, err
	}
	return planner.Scan(ctx)
}

// packageBeside returns the package of the Go files in a file's folder, or "".
func packageBeside(file string) string {
	if file == "" {
		return ""
	}
	pkg, _ := build.ImportDir(filepath.Dir(file), 0) // the folder may be new, or hold only part of a package
	return pkg.Name
}
