package scan

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
	"github.com/satchel/satchel/internal/pipeline/imaging"
)

// A job is one run of a generator on one file.
type job struct {
	generator *config.Generator
	factor    float64 // for scaling

	inputs  []*file        // what a command reads, the source first
	state   string         // of the inputs, as of when recipe was worked out
	recipe  release.Digest // covers everything that decides the result
	product *product
}

// A product is the result of a recipe.
type product struct {
	name    string // in a folder of generated files
	content content
	err     error
	maker   *output
}

var generatedName = regexp.MustCompile(`(\.gen-[0-9a-f]{16})(\.[^./]*)?$`)

// recipeTag returns the part of a product's name that stands for its recipe, or ""
// for the name of any other file.
func recipeTag(name string) string {
	if m := generatedName.FindStringSubmatch(name); m != nil {
		return m[1]
	}
	return ""
}

// A batch is products that are made together: one of a command, or the tiers of one image,
// which is then decoded once.
type batch []*product

type batchKey struct {
	file      *file
	generator *config.Generator
}

// generate gives every chosen job its product, and runs those that have none yet.
func (a *assembly) generate(ctx context.Context) error {
	made := make(map[release.Digest]*product, len(a.made))
	inputs := a.listInputs()
	var jobs []*output
	var missing []batch
	batchOf := map[batchKey]int{}
	for _, o := range a.chosen {
		j := o.job
		if j == nil || o.file.broken {
			continue
		}
		j.inputs = a.inputsOf(o, inputs)
		if state := stateOf(j.inputs); j.state != state {
			j.state, j.recipe = state, o.recipe()
		}
		if j.product = made[j.recipe]; j.product == nil {
			if j.product = a.made[j.recipe]; j.product == nil || errors.Is(j.product.err, errChanged) {
				j.product = &product{name: o.productName(), maker: o}
				key := batchKey{o.file, j.generator}
				if i, ok := batchOf[key]; ok && j.generator.Scale != nil {
					missing[i] = append(missing[i], j.product)
				} else {
					batchOf[key], missing = len(missing), append(missing, batch{j.product})
				}
			}
			made[j.recipe] = j.product
		}
		jobs = append(jobs, o)
	}
	err := a.produce(ctx, missing)
	if err != nil {
		return err
	}
	a.made = made
	for _, o := range jobs {
		if err := o.job.product.err; err != nil {
			a.problems.Add(o.file.name, 0, "[[generate]] at %s:%d: %v", config.FileName, o.job.generator.Line, err)
		}
		a.checkContent(o, o.job.product.content)
	}
	return nil
}

func (o *output) recipe() release.Digest {
	g := o.job.generator
	if g.Scale != nil {
		return release.Sum(fmt.Appendf(nil, "scale %d %q %s %q %v %v %v", imaging.Version, o.file.name, o.file.content.digest, o.whenKey, o.job.factor, g.Factors(), g.Filter))
	}
	return release.Sum(fmt.Appendf(nil, "run %q %q %s %q %q %s", g.Command, o.file.name, o.file.content.digest, o.concept, o.when, stateOf(o.job.inputs[1:])))
}

// recipeOf returns an output's [release.Variant.Recipe].
func (p *Planner) recipeOf(o *output) string {
	if o.job == nil || p.options.Published == nil {
		return ""
	}
	return hex.EncodeToString(o.job.recipe[:8])
}

// productName is readable in a commit, and ends as the concept does, because many
// tools choose their format by that.
func (o *output) productName() string {
	ext := cmp.Or(path.Ext(o.concept), path.Ext(o.file.name))
	label := ""
	for condition := range strings.SplitSeq(o.whenKey, ", ") {
		if _, value, ok := strings.Cut(condition, "="); ok {
			label += "." + value
		}
	}
	return fmt.Sprintf("%s%s.gen-%x%s", strings.TrimSuffix(o.file.name, path.Ext(o.file.name)), label, o.job.recipe[:8], ext)
}

// An input is a file that a command reads besides its source.
type input struct {
	file *file
	when map[string]string
}

type inputLists map[*config.Generator][]input

func (a *assembly) listInputs() inputLists {
	lists := inputLists{}
	for i := range a.manifest.Generators {
		g := &a.manifest.Generators[i]
		for _, pattern := range g.Inputs {
			for _, f := range a.sorted {
				if match, ok := pattern.Match(f.name); ok {
					a.readInput(f)
					a.used[pattern], lists[g] = true, append(lists[g], input{f, match.When})
				}
			}
		}
	}
	return lists
}

func (a *assembly) readInput(f *file) {
	if a.read(f); f.broken {
		a.problems = append(a.problems, f.problems...)
	}
	f.input = true
}

// inputsOf returns the files that decide an output: its source, the inputs but those for other
// variants, and any file that the command names, such as its script.
func (a *assembly) inputsOf(o *output, lists inputLists) []*file {
	files := []*file{o.file}
	for _, in := range lists[o.job.generator] {
		if _, applies := rankFor(in.when, o.when); applies {
			files = append(files, in.file)
		}
	}
	for _, arg := range o.job.generator.Arguments(o.when) {
		name := path.Clean(strings.ReplaceAll(arg[strings.IndexByte(arg, '=')+1:], `\`, "/"))
		if f := a.fileNamed(name); f != nil && !slices.Contains(files, f) {
			a.readInput(f)
			files = append(files, f)
		}
	}
	return files
}

func stateOf(files []*file) string {
	var state []byte
	for _, f := range files {
		state = fmt.Appendf(state, "%q %s ", f.name, f.content.digest)
	}
	return string(state)
}
