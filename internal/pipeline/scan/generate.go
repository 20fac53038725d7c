package scan

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
	"github.com/satchel/satchel/internal/pipeline/imaging"
)

// A job is one run of a generator on one file.
type job struct {
	generator *config.Generator
	factor    float64 // for scaling

	inputs  string         // as of when recipe was worked out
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

// generate gives every chosen job its product, and runs those that have none yet.
func (a *assembly) generate(ctx context.Context) error {
	made := make(map[release.Digest]*product, len(a.made))
	inputs := a.listInputs()
	var jobs []*output
	var missing []*product
	for _, o := range a.chosen {
		j := o.job
		if j == nil || o.file.broken {
			continue
		}
		if current := inputs.of(o); j.product == nil || j.inputs != current {
			j.inputs, j.recipe = current, o.recipe(current)
		}
		if j.product = made[j.recipe]; j.product == nil {
			if j.product = a.made[j.recipe]; j.product == nil {
				j.product = &product{name: o.productName(), maker: o}
				missing = append(missing, j.product)
			}
			made[j.recipe] = j.product
		}
		jobs = append(jobs, o)
	}
	err := parallel.Each(ctx, parallel.Cores(), missing, func(ctx context.Context, p *product) error {
		p.content, p.err = a.produce(ctx, p)
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	a.made = made
	for _, o := range jobs {
		if err := o.job.product.err; err != nil {
			a.problems.Add(o.file.name, 0, "[[generate]] at %s:%d: %v", config.FileName, o.job.generator.Line, err)
		}
		a.warnIfUndecodable(&a.problems, o, o.job.product.content)
	}
	return nil
}

func (o *output) recipe(inputs string) release.Digest {
	g := o.job.generator
	if g.Scale != nil {
		return release.Sum(fmt.Appendf(nil, "scale %d %q %s %q %v %v", imaging.Version, o.file.name, o.file.content.digest, o.whenKey, g.FactorsDownTo(o.job.factor), g.Nearest))
	}
	return release.Sum(fmt.Appendf(nil, "run %q %q %s %q %q %s", g.Command, o.file.name, o.file.content.digest, o.concept, o.when, inputs))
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
					if a.read(f); f.broken {
						a.problems = append(a.problems, f.problems...)
					}
					a.used[pattern], lists[g] = true, append(lists[g], input{f, match.When})
				}
			}
		}
	}
	return lists
}

// of describes the inputs of one output: all but those for other variants.
func (lists inputLists) of(o *output) string {
	var description []byte
	for _, in := range lists[o.job.generator] {
		if _, applies := rankFor(in.when, o.when); applies {
			description = fmt.Appendf(description, "%q %s ", in.file.name, in.file.content.digest)
		}
	}
	return string(description)
}
