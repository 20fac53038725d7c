package web_test

import (
	"maps"
	"path/filepath"
	"testing"

	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/pipeline/audit"
	"github.com/satchel/satchel/internal/pipeline/build"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/web"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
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

func TestASiteKeepsItsLocksUnlessTheLossIsMeant(t *testing.T) {
	testenv.Slow(t)
	source := sample.Tree(t, sample.Files{"satchel.toml": "bundle = [{name = 'paid', locked = true}]", "free": "free", "paid/a": "a"})
	built := t.TempDir()
	_, err := build.Run(t.Context(), build.Options{Source: source, Out: built, BundleKeys: map[string]seal.Secret{"paid": {1}}})
	sample.Must(t, err)
	o := web.Options{Package: newGame(t, ""), Out: t.TempDir(), Content: &web.Content{Files: destination.NewFolder(built), Channel: "live"}}
	_, err = web.Build(t.Context(), o)
	sample.Must(t, err)
	before := sample.Read(t, o.Out)

	sample.Write(t, source, sample.Files{"satchel.toml": "bundle = [{name = 'paid'}]"})
	o.Content = contentOf(t, source, t.TempDir())
	for _, o := range []web.Options{o, {Package: o.Package, Content: o.Content, Out: t.TempDir(), Base: o.Out}} {
		_, err = web.Build(t.Context(), o)
		sample.WantError(t, err, "readable by anyone: paid/a", "--allow-loss")
	}
	if !maps.Equal(before, sample.Read(t, o.Out)) {
		t.Error("the site was changed")
	}
	for _, o.AllowLoss = range []bool{true, false} { // it is said once
		_, err = web.Build(t.Context(), o)
		sample.Must(t, err)
	}
}
