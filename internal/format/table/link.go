package table

import "github.com/satchel/satchel/internal/format/release"

// A Link names a variant of a table. It has no exported field or method, so the public
// index.Variant can embed it without adding to the API, and still be passed to [ObjectOf].
type Link struct {
	t *Table
	v Variant
}

// Link returns the link to one of the table's variants.
func (t *Table) Link(v Variant) Link { return Link{t, v} }

func (l Link) self() Link { return l }

// Of returns the table of an index.Index, which embeds a link to no variant in particular.
func Of[X interface{ self() Link }](x X) *Table { return x.self().t }

// ObjectOf returns a variant's object, with its chunks and deltas. It is zero unless the index is built.
func ObjectOf[V interface{ self() Link }](variant V) (o release.Object) {
	if l := variant.self(); l.t.Rules.Kind == Built {
		o, _ = l.t.Delivery(l.v)
	}
	return o
}
