package config

import (
	"math"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
)

// ruleVariable reads the variable that a window or a split sets.
func (r *reader) ruleVariable(t *table) string {
	n := t.need("variable")
	if n == nil {
		return ""
	}
	name := r.variable(n, r.text(n))
	if slices.Contains(standardVariables, name) || name == "user" || name == "client-version" {
		r.fail(n, "%s comes from the player's profile, so a rule cannot set it: choose another name", name)
		return ""
	}
	return name
}

func (r *reader) readWindow(t *table) {
	w := release.Window{Variable: r.ruleVariable(t), From: r.instant(t.take("from")), Until: r.instant(t.take("until"))}
	if n := t.need("value"); n != nil {
		w.Value = r.value(w.Variable, n)
	}
	if !w.From.IsZero() && !w.Until.IsZero() && !w.From.Before(w.Until) {
		r.fail(t.node, "the window never opens: until must be later than from")
	}
	w.Yearly = r.boolean(t.take("yearly"))
	if w.Yearly && (!t.has("from") || !t.has("until") || !w.From.IsZero() && w.Until.After(w.From.AddDate(1, 0, 0))) {
		r.fail(t.node, "a yearly window needs from and until, at most a year apart")
	}
	r.m.Windows = append(r.m.Windows, w)
}

func (r *reader) readSplit(t *table) {
	taken := r.m.variables()
	s := release.Split{Variable: r.ruleVariable(t)}
	if s.Variable != "" && slices.Contains(taken, s.Variable) {
		r.fail(t.node, "another rule already sets %s: give this split its own variable", s.Variable)
	}
	if n := t.take("salt"); n != nil {
		s.Salt = r.text(n)
	}
	arms, total := t.need("arms"), 0.0
	for _, n := range r.members(arms) {
		weight := r.number(n)
		if weight < 0 || weight > 1e6 || weight != math.Trunc(weight) {
			r.fail(n, "the weight of %s must be a whole number from 0 to 1000000", n.key)
			weight = 1
		}
		total += weight
		s.Arms = append(s.Arms, release.Arm{Value: r.value(s.Variable, n.keyNode()), Weight: uint32(weight)})
	}
	if arms != nil && total == 0 {
		r.fail(arms, "a split needs an arm with a weight above 0, such as arms = { control = 90, new = 10 }")
	}
	r.m.Splits = append(r.m.Splits, s)
}
