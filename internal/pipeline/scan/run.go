package scan

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
	"github.com/satchel/satchel/internal/pipeline/imaging"
	"github.com/satchel/satchel/internal/pipeline/statcache"
)

// maxLog is how much of a failed command's messages is shown.
const maxLog = 2000

// errChanged is the one failure that says nothing of its recipe, so the next plan tries again.
var errChanged = errors.New("a file changed while it was being read: build again")

// A runner writes a generated variant to the file at target.
type runner func(o *output, target string) error

// runnerFor returns the runner for the batch of an output.
func (p *Planner) runnerFor(ctx context.Context, first *output) runner {
	g := first.job.generator
	if g.Scale == nil {
		return func(o *output, target string) error {
			return p.whileUnchanged(o.job.inputs, func() error { return p.runCommand(ctx, o, target) })
		}
	}
	scaled := sync.OnceValues(func() ([][]byte, error) { return scale(first.file.content, g) })
	return func(o *output, target string) error {
		tiers, err := scaled()
		if err != nil {
			return err
		}
		return os.WriteFile(target, tiers[slices.Index(g.Factors(), o.job.factor)], 0o666)
	}
}

func scale(source content, g *config.Generator) ([][]byte, error) {
	if source.size > maxInspected {
		return nil, errors.New("the file is too large to scale: supply its tiers as files")
	}
	defer reserveMemory(2*source.size + imaging.MemoryToScale(source.pixels))()
	data, err := os.ReadFile(source.path)
	if err != nil || release.Sum(data) != source.digest {
		return nil, errChanged
	}
	return imaging.Scale(data, g.Factors(), g.Filter)
}

// whileUnchanged fails unless the files are as the plan knows them during all of do. Otherwise
// a result would be stored under the recipe for other content, and be served for that ever after.
func (p *Planner) whileUnchanged(files []*file, do func() error) error {
	stamps := make([]statcache.Stamp, len(files))
	unchanged := func() bool {
		for i, f := range files {
			if f.broken {
				continue // and reported
			}
			entry, err := p.lookUp(f.rel, f.content.path)
			if stamps[i] = cmp.Or(stamps[i], entry.Stamp); err != nil || entry.Digest != f.content.digest || entry.Stamp != stamps[i] {
				return false
			}
		}
		return true
	}
	if unchanged() {
		if err := do(); unchanged() {
			return err
		}
	}
	return errChanged
}

// runCommand runs a command in the source folder. If no argument names the output,
// the result is what the command prints.
func (p *Planner) runCommand(ctx context.Context, o *output, target string) error {
	g := o.job.generator
	// An absolute path cannot be taken for an option, whatever the file is called.
	values := map[string]string{"input": o.file.content.path, "output": target}
	maps.Copy(values, o.when)
	args, placeholders := g.Arguments(values), g.Placeholders()
	for _, name := range placeholders {
		if _, set := values[name]; !set && (name == release.Language || name == release.Platform || len(p.manifest.Values(name)) > 0) {
			return fmt.Errorf("the command has {%s}, but this file has no %[1]s: add each = { %[1]s = [...] }", name)
		}
	}

	log := new(tail)
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p.root, log, log, 5*time.Second
	prints := !slices.Contains(placeholders, "output")
	if prints {
		out, err := os.Create(target)
		if err != nil {
			return err
		}
		defer out.Close()
		cmd.Stdout = out
	}
	err := cmd.Run()
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s is not installed: install it, or have someone commit the generated files (satchel build --write-generated)", args[0])
	}
	if err != nil {
		return fmt.Errorf("%s failed: %w%s", args[0], err, log)
	}
	if info, err := os.Stat(target); err != nil {
		return fmt.Errorf("%s wrote no file at {output}%s", args[0], log)
	} else if prints && info.Size() == 0 {
		return fmt.Errorf("%s printed nothing, and no argument has {output} for it to write to%s", args[0], log)
	}
	return nil
}

// A tail keeps the end of what is written to it.
type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-maxLog):]
	return len(p), nil
}

// String returns the text as indented lines.
func (t *tail) String() string {
	var b strings.Builder
	for line := range bytes.Lines(bytes.TrimSpace(t.data)) {
		b.WriteString("\n\t" + strings.ToValidUTF8(strings.TrimSpace(string(line)), "?"))
	}
	return b.String()
}
