package scan

import (
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/config"
)

// A graph holds the dependencies of each concept, by its place in the index. It
// never has a cycle.
type graph map[int][]int

// route returns the concepts on a way from one to another, last first, or nil.
func (g graph) route(from, to int, seen map[int]bool) []int {
	if from == to {
		return []int{to}
	}
	if len(g[from]) == 0 || seen[from] {
		return nil
	}
	seen[from] = true
	for _, next := range g[from] {
		if way := g.route(next, to, seen); way != nil {
			return append(way, from)
		}
	}
	return nil
}

// add adds an edge, or returns the cycle that it would close.
func (g graph) add(from, to int) []int {
	if way := g.route(to, from, map[int]bool{}); way != nil {
		way = append(way, from)
		slices.Reverse(way)
		return way
	}
	g[from] = append(g[from], to)
	return nil
}

// linkConcepts sets each concept's Needs.
func (a *assembly) linkConcepts() {
	g := graph{}
	for _, need := range a.manifest.Needs {
		for _, from := range a.members[need.From] {
			for _, pattern := range need.To {
				a.linkDeclared(g, from, need.From, pattern)
			}
		}
	}
	for from, outputs := range a.variants {
		for _, o := range outputs {
			for _, ref := range o.file.refs {
				a.linkReference(g, from, o, ref)
			}
		}
	}
	concepts := a.plan.Index.Concepts
	for from, targets := range g {
		slices.Sort(targets)
		for _, to := range slices.Compact(targets) {
			concepts[from].Needs = append(concepts[from].Needs, concepts[to].Name)
		}
	}
}

func (a *assembly) linkDeclared(g graph, from int, subject, pattern *config.Pattern) {
	if !a.used[pattern] && pattern.Literal() {
		a.noteAbsent(from, pattern.String())
	}
	for _, to := range a.members[pattern] {
		if to == from && (len(a.members[pattern]) > 1 || len(a.members[subject]) > 1) {
			continue // a glob that happens to cover both ends
		}
		if cycle := g.add(from, to); cycle != nil {
			names := make([]string, len(cycle))
			for i, c := range cycle {
				names[i] = a.plan.Index.Concepts[c].Name
			}
			a.problems.Add(config.FileName, pattern.Line, "dependency cycle: %s; remove one of these, or put them in a bundle", strings.Join(names, " needs "))
			return
		}
	}
}

func (a *assembly) conceptNamed(name string) (place int, found bool) {
	return slices.BinarySearchFunc(a.plan.Index.Concepts, name, func(c release.Concept, name string) int { return strings.Compare(c.Name, name) })
}

func (a *assembly) placeOf(name string) (int, bool) {
	return slices.BinarySearchFunc(a.sorted, name, func(f *file, name string) int { return strings.Compare(f.name, name) })
}

func (a *assembly) isFolder(name string) bool {
	i, _ := a.placeOf(name + "/")
	return name == "." || i < len(a.sorted) && strings.HasPrefix(a.sorted[i].name, name+"/")
}

func (a *assembly) fileNamed(name string) *file {
	i, ok := a.placeOf(name)
	if !ok {
		return nil
	}
	return a.sorted[i]
}

func (a *assembly) noteAbsent(from int, name string) {
	if !a.options.Lenient {
		return
	}
	if a.plan.Absent == nil {
		a.plan.Absent = map[string][]string{}
	}
	concept := a.plan.Index.Concepts[from].Name
	if !slices.Contains(a.plan.Absent[concept], name) {
		a.plan.Absent[concept] = append(a.plan.Absent[concept], name)
	}
}
