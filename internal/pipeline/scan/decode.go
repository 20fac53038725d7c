package scan

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/media"
	"github.com/satchel/satchel/internal/pipeline/config"
	"github.com/satchel/satchel/internal/pipeline/statcache"
)

// bytesAPixel is about the most that a decoder takes, as it does for a progressive JPEG.
const bytesAPixel = 16

// A trial is a run of the game's decoder on a content.
type trial struct {
	content
	outputs []*output // that publish it
	verdict string    // empty if it decodes
}

// key names a verdict. It has no path, so a file that is moved or checked out again is not new.
func (t *trial) key() string { return t.digest.String() + filepath.Ext(t.path) }

func (p *Planner) verdictsPath() string { return filepath.Join(p.options.State, "decoded") }

// checkDecodable warns of a content whose header is refused, and plans a trial of any other.
func (a *assembly) checkDecodable(o *output, c content) {
	scaled := o.job != nil && o.job.generator.Scale != nil // Go's own encoders wrote it
	switch {
	case c.undecodable != "":
		a.warnUndecodable(o, c.undecodable)
	case a.options.Decode && !scaled && !o.file.broken && media.IsMedia(c.path) && !o.matchesAny(a.manifest.OwnDecoder):
		a.trials = append(a.trials, &trial{content: c, outputs: []*output{o}})
	}
}

func (a *assembly) warnUndecodable(o *output, why string) {
	if !o.matchesAny(a.manifest.OwnDecoder) {
		a.problems.Warn(o.file.name, 0, "%s%s (if the game has its own decoder for it, list it under own-decoder in %s)", o.where(), why, config.FileName)
	}
}

// runTrials decodes each content that has no verdict yet, and warns of all that fail.
func (a *assembly) runTrials(ctx context.Context) error {
	byKey := map[string]*trial{}
	var untried []*trial
	for _, t := range a.trials {
		key := t.key()
		if same := byKey[key]; same != nil {
			same.outputs = append(same.outputs, t.outputs...)
			continue
		}
		byKey[key] = t
		if known, ok := a.verdicts.Get(key, statcache.Stamp{}); ok {
			t.verdict = known.Note
		} else if a.options.Released == nil || !a.options.Released(t.digest) {
			untried = append(untried, t)
		}
	}
	slices.SortFunc(untried, func(x, y *trial) int { return cmp.Compare(y.size, x.size) }) // so that no long one runs alone at the end
	err := parallel.Each(ctx, parallel.Cores(), untried, func(ctx context.Context, t *trial) error {
		if t.run() {
			a.verdicts.Put(t.key(), statcache.Entry{Digest: t.digest, Note: t.verdict}, time.Now())
		}
		return ctx.Err()
	})
	for _, t := range byKey {
		for _, o := range t.outputs {
			if t.verdict != "" {
				a.warnUndecodable(o, t.verdict)
			}
		}
	}
	return err
}

// run sets the verdict. It reports false if the file has changed since it was read, which the writer reports.
func (t *trial) run() bool {
	defer reserveMemory(t.size + bytesAPixel*int64(t.pixels.X)*int64(t.pixels.Y))()
	f, err := os.Open(t.path)
	if err != nil {
		return false
	}
	defer f.Close()
	failure := media.Check(t.path, f, t.size)
	if digest, _, err := statcache.HashFile(t.path); err != nil || digest != t.digest {
		return false
	}
	if failure != nil {
		t.verdict = failure.Error()
	}
	return true
}
