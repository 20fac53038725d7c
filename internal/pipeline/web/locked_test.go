package web_test

import (
	"path/filepath"
	"testing"

	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/pipeline/audit"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/web"
	"github.com/satchel/satchel/internal/testing/sample"
)

func TestALockedBundleIsCopiedWholeWithoutItsKey(t *testing.T) {
	built, keys := t.TempDir(), map[string]seal.Secret{"paid": {1}}
	r, err := build.Run(t.Context(), build.Options{Out: built, BundleKeys: keys, Source: sample.Tree(t, sample.Files{
		"satchel.toml": "bundle = [{name = 'paid', locked = true}]", "paid/a": "a", "paid/b": "b",
	})})
	sample.Must(t, err)
	o := web.Options{Package: newGame(t, ""), Out: t.TempDir(), Content: &web.Content{Files: destination.NewFolder(built), Channel: "live"}}
	_, err = web.Build(t.Context(), o)
	sample.Must(t, err)
	report, err := audit.Run(t.Context(), destination.NewFolder(filepath.Join(o.Out, web.ContentFolder)), "live", r.Head, audit.Options{BundleKeys: keys})
	sample.Must(t, err)
	if report.Concepts != 2 || len(report.Problems) > 0 {
		t.Errorf("%+v", report)
	}
}
