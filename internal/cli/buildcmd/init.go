package buildcmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/pipeline/config"
	"github.com/satchel/satchel/internal/pipeline/scaffold"
	"github.com/satchel/satchel/internal/pipeline/scan"
)

func initVerb() *cobra.Command {
	return &cobra.Command{
		Use:   "init [SRC]",
		Short: "Write a satchel.toml from what a folder holds",
		Long: `Write a short, commented satchel.toml into SRC, or the current folder. It finds
languages, quality tiers and platforms in the names of files, and makes each
top-level folder a bundle. It never replaces a manifest.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			source := "."
			if len(args) > 0 {
				source = args[0]
			}
			files, err := scan.List(source)
			if err != nil {
				return err
			}
			path := filepath.Join(source, config.FileName)
			f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s already exists: edit it, or remove it first", path)
			}
			if err != nil {
				return err
			}
			_, err = f.WriteString(scaffold.Manifest(files))
			if err := errors.Join(err, f.Close()); err != nil {
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "Wrote %s from %s. Look it over, then run satchel build.\n", path, units.Count(len(files), "file"))
			return nil
		},
	}
}
