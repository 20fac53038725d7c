package playercmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/client/indexes"
	"github.com/satchel/satchel/internal/client/keeping"
	"github.com/satchel/satchel/internal/client/realfiles"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/loader"
)

// checkCache keeps a mistyped folder from being created, and reported as sound.
func checkCache(dir string) error {
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "satchel-cache" }) {
		err = errors.New("the folder holds only other files")
	}
	if err != nil {
		return fmt.Errorf("no cache at %s: %w", dir, err)
	}
	return nil
}

// onCache makes a verb that works on a cache alone.
func onCache(cmd *cobra.Command, work func(*cobra.Command, *retention.Cache) error) *cobra.Command {
	dir := cmd.Flags().String("cache", "", "the cache's `folder`")
	_ = cmd.MarkFlagRequired("cache") // it exists
	_ = cmd.MarkFlagDirname("cache")
	cmd.Args, cmd.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *dir == "" {
			return verb.Usage(errors.New("--cache is empty"))
		}
		if err := checkCache(*dir); err != nil {
			return err
		}
		store, err := cache.Open(*dir)
		if err != nil {
			return err
		}
		st := retention.Attach(store, *dir)
		defer st.Detach()
		return errors.Join(work(cmd, st), store.Close())
	}
	return cmd
}

// verified is the result of verify --json.
type verified struct {
	verb.Outcome
	Objects        int      `json:"objects"` // that are intact
	Bytes          int64    `json:"bytes"`
	Damaged        []string `json:"damaged"`
	DamagedRecords []string `json:"damagedRecords"`
	Repairs        []string `json:"repairs"`
}

func verifyVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify --cache DIR",
		Short: "Check every byte of a cache",
		Long: `Verify checks every cached object against its SHA-256. It drops what is damaged, so that
it is downloaded again when it is next needed, and then exits with status 1.`,
	}
	asJSON := cmd.Flags().Bool("json", false, "print the result as JSON")
	return onCache(cmd, func(cmd *cobra.Command, st *retention.Cache) error {
		report, err := cache.Verify(cmd.Context(), st.Store)
		if err != nil {
			return err
		}
		if !report.OK() {
			err = errors.New("the cache was damaged; what was dropped will be downloaded again when it is needed")
		}
		v := verified{verb.OutcomeOf(err), report.Objects, report.Bytes, []string{}, append([]string{}, report.DamagedRecords...), append([]string{}, report.Repairs...)}
		for _, d := range report.Damaged {
			v.Damaged = append(v.Damaged, d.String())
			cmd.PrintErrln("damaged object", d)
		}
		for _, name := range report.DamagedRecords {
			cmd.PrintErrln("damaged record", name)
		}
		for _, repair := range report.Repairs {
			cmd.PrintErrln(repair)
		}
		cmd.PrintErrf("intact: %s, %s\n", units.Count(report.Objects, "object"), units.Bytes(report.Bytes))
		if *asJSON {
			err = errors.Join(err, verb.PrintJSON(cmd.OutOrStdout(), v))
		}
		return err
	})
}

func cacheVerb() *cobra.Command {
	cmd := &cobra.Command{Use: "cache", Short: "Measure, collect or clear a cache"}
	freeing := func(free func(*retention.Cache, *realfiles.Area) (int64, error)) func(*cobra.Command, *retention.Cache) error {
		return func(cmd *cobra.Command, st *retention.Cache) error {
			if cause := st.ReadOnly(); cause != nil {
				return fmt.Errorf("the cache cannot be written: %w", cause)
			}
			freed, err := free(st, copiesOf(cmd))
			if err == nil {
				cmd.PrintErrln("freed", units.Bytes(freed))
			}
			return err
		}
	}
	cmd.AddCommand(
		usageVerb(),
		onCache(&cobra.Command{Use: "gc --cache DIR", Short: "Delete what no retained index names"},
			freeing(func(st *retention.Cache, _ *realfiles.Area) (int64, error) {
				return keeping.Collect(st, indexes.Stored)
			})),
		onCache(&cobra.Command{Use: "clear --cache DIR", Short: "Delete everything: assets, kept ones too, and indexes"},
			freeing(func(st *retention.Cache, copies *realfiles.Area) (int64, error) {
				freed, err := keeping.Clear(st, indexes.Forget)
				return freed + copies.Sweep(0), err
			})),
	)
	return cmd
}

// copiesOf returns the real files beside the cache of a verb from onCache.
func copiesOf(cmd *cobra.Command) *realfiles.Area {
	return realfiles.NewArea(cmd.Flag("cache").Value.String())
}

func usageVerb() *cobra.Command {
	cmd := &cobra.Command{Use: "usage --cache DIR", Short: "Say how much a cache holds"}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	return onCache(cmd, func(cmd *cobra.Command, st *retention.Cache) error {
		u, err := st.Usage()
		if err != nil {
			return err
		}
		u.FolderBytes = copiesOf(cmd).Size()
		if *asJSON {
			return json.NewEncoder(cmd.OutOrStdout()).Encode(loader.Usage(u))
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "assets   %s in %s\nkept     %s of that\nindexes  %s\npartial  %s\ndecoded  %s\nfolders  %s\n",
			units.Bytes(u.Bytes), units.Count(u.Objects, "object"), units.Bytes(u.KeptBytes), units.Bytes(u.IndexBytes), units.Bytes(u.PartialBytes), units.Bytes(u.DerivedBytes),
			units.Bytes(u.FolderBytes))
		return err
	})
}
