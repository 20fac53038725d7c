package config

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/urlpath"
	"github.com/satchel/satchel/internal/pipeline/imaging"
)

// maxVariants bounds the variants that one generator makes of one file.
const maxVariants = 10_000

// A Generator makes variants from each file that matches, by scaling an image or
// by running a command.
type Generator struct {
	Line    int
	Files   []*Pattern
	Concept string // for [Match.Name]; empty keeps the file's concept

	// Scale gives the size of each generated tier, as a fraction of the source's.
	Scale  map[string]float64
	Filter imaging.Filter
	Sheets bool // it scales even the images that other files refer to by pixel

	Command    []string
	Each       []map[string]string // the variables of each run; at least one
	Inputs     []*Pattern          // other files that the command reads
	KeepSource bool
}

// Factors returns the factors of Scale, the largest first.
func (g *Generator) Factors() []float64 {
	factors := slices.Sorted(maps.Values(g.Scale))
	slices.Reverse(factors)
	return factors
}

var filters = map[string]imaging.Filter{"smooth": imaging.Smooth, "nearest": imaging.Nearest, "channels": imaging.Channels}

var placeholder = regexp.MustCompile(`\{[A-Za-z][A-Za-z0-9_-]*\}`)

func placeholderName(text string) string { return urlpath.VariableName(text[1 : len(text)-1]) }

// Placeholders returns the name of each {name} in the command.
func (g *Generator) Placeholders() (names []string) {
	for _, text := range placeholder.FindAllString(strings.Join(g.Command, " "), -1) {
		names = append(names, placeholderName(text))
	}
	return names
}

// Arguments returns the command with each {name} that values has filled in. A
// value is never split or expanded again.
func (g *Generator) Arguments(values map[string]string) []string {
	args := make([]string, len(g.Command))
	for i, arg := range g.Command {
		args[i] = placeholder.ReplaceAllStringFunc(arg, func(name string) string {
			if value, ok := values[placeholderName(name)]; ok {
				return value
			}
			return name
		})
	}
	return args
}

func (r *reader) readGenerator(t *table) {
	before := len(r.problems)
	g := Generator{Line: t.node.line, Files: r.patterns(t.need("files"))}
	g.Concept = r.concept(t.take("concept"), g.Files)
	switch {
	case t.has("scale") == t.has("command"):
		r.fail(t.node, "[[generate]] needs either scale or command")
		for _, key := range []string{"scale", "filter", "scale-sheets", "command", "each", "inputs", "keep-source"} {
			t.take(key)
		}
	case t.has("scale"):
		r.readScale(t, &g)
	default:
		r.readCommand(t, &g)
	}
	if r.problems[before:].Err() == nil { // a half-understood command must not run
		r.m.Generators = append(r.m.Generators, g)
	}
}

func (r *reader) readScale(t *table, g *Generator) {
	g.Scale = map[string]float64{}
	for _, n := range r.members(t.take("scale")) {
		factor := r.number(n)
		if factor <= 0 || factor > 1 {
			r.fail(n, "the scale of %s must be above 0 and at most 1", n.key)
		}
		g.Scale[r.value(release.Quality, n.keyNode())] = factor
	}
	if n := t.take("filter"); n != nil {
		var known bool
		if g.Filter, known = filters[strings.ToLower(r.text(n))]; !known {
			r.fail(n, `filter must be "smooth", "nearest" or "channels"`)
		}
	}
	g.Sheets = r.boolean(t.take("scale-sheets"))
}

func (r *reader) readCommand(t *table, g *Generator) {
	command := t.take("command")
	args := command.children
	if command.kind != listNode || len(args) == 0 || len(args) == 1 && strings.Contains(args[0].text, " {") {
		r.fail(command, `command must be a list of arguments, such as ["oggenc", "{input}", "-o", "{output}"]: no shell reads it`)
	}
	for _, n := range items(command) {
		r.text(n)
		g.Command = append(g.Command, n.text) // spaces in an argument are meant
	}
	for _, name := range g.Placeholders() {
		// Other braces may be the tool's own, as in awk's {print}.
		if meant, ok := mistyped(name, append(r.m.variables(), "input", "output")); ok {
			r.fail(command, "nothing fills in {%s}: did you mean {%s}?", name, meant)
		}
	}
	g.Inputs = r.patterns(t.take("inputs"))
	g.KeepSource = r.boolean(t.take("keep-source"))
	g.Each = []map[string]string{{}}
	for _, n := range r.members(t.take("each")) {
		variable := r.variable(n, n.key)
		r.warnIfMistyped(n, variable)
		values := r.values(variable, n)
		if count := len(values) * len(g.Each); count == 0 || count > maxVariants {
			r.fail(n, "each must make from 1 to %d variants of a file", maxVariants)
			return
		}
		var product []map[string]string
		for _, when := range g.Each {
			for _, value := range values {
				next := maps.Clone(when)
				next[variable] = value
				product = append(product, next)
			}
		}
		g.Each = slices.Clip(product)
	}
}
