package build

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/pipeline/config"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/pipeline/inspect"
	"github.com/satchel/satchel/internal/pipeline/scan"
	"github.com/satchel/satchel/internal/pipeline/workdir"
)

// checkBundleKeys demands a key for each locked bundle. A key for any other would give its owner false confidence.
func (o Options) checkBundleKeys(m *config.Manifest) (err error) {
	unused := maps.Clone(o.BundleKeys)
	for _, b := range m.Bundles {
		if _, ok := unused[b.Name]; b.Locked && !ok {
			err = errors.Join(err, fmt.Errorf("bundle %q is locked: give its key with --key %[1]s=FILE; satchel keygen --bundle FILE makes a new one", b.Name))
		} else if b.Locked {
			delete(unused, b.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		err = errors.Join(err, fmt.Errorf("there is a key for %q, but %s has no [[bundle]] of that name with locked = true", name, config.FileName))
	}
	return err
}

// scanState returns the folder for the names and digests of the sources, and for generated files. People
// upload the output folder whole, so with a locked bundle it is elsewhere.
func (o Options) scanState() (workdir.Dir, error) {
	inOutput := filepath.Join(o.Out, destination.StateFolder, "build")
	if len(o.BundleKeys) == 0 && !scan.HasLockedBundle(o.Source) {
		return workdir.Dir{Path: inOutput, Release: func() {}}, nil
	}
	if err := scan.RemoveState(inOutput); err != nil {
		return workdir.Dir{}, err
	}
	return workdir.Claim("build", o.Source)
}

// withLocked adds the locked bundles to the fingerprint of the public index.
func (w *writer) withLocked(planned release.Digest) release.Digest {
	for _, b := range w.locked {
		planned = b.key.Mark("receipt", fmt.Append(nil, planned, fingerprint(b.part, ""), b.place, b.Open))
	}
	return planned
}

// writeLocked stages the files of the locked bundles.
func (w *writer) writeLocked(ctx context.Context, previous *release.Index) (locks []release.Lock, _ error) {
	w.followsLock = len(previous.Locks) > 0
	for _, b := range w.locked {
		before, _ := previous.Lock(b.Name)
		w.warnOfExposure(b, before, previous)
		l, err := w.writeLock(ctx, b, before)
		if err != nil {
			return nil, fmt.Errorf("locked bundle %q: %w", b.Name, err)
		}
		locks = append(locks, l)
	}
	return locks, nil
}

// findExposed warns of what the last release has locked and the staged index has in the open, and
// returns those bundles. Publishing refuses it, but only a build has the keys that tell for certain.
func (w *writer) findExposed(ctx context.Context, staged release.Object) (bundles []string, _ error) {
	if !w.followsLock {
		return nil, nil
	}
	next := &release.Head{Indexes: []release.Range{{MinVersion: w.result.MinVersion, Object: staged}}}
	breaches, _, err := inspect.Breaches(ctx, w.out.folderOrBase(), next, []*release.Head{{Indexes: w.ranges}}, w.BundleKeys)
	for _, b := range breaches {
		if b.Exposes {
			w.result.Warnings.Warn("", 0, "%s\n  %s.", b.What, b.Advice)
			bundles = append(bundles, b.Bundle)
		}
	}
	return bundles, err
}

// warnOfExposure tells of what the last release has made a lock less use for.
func (w *writer) warnOfExposure(b *lockedBundle, before release.Lock, previous *release.Index) {
	exposed := 0
	for _, c := range previous.Concepts {
		if b.has[c.Name] {
			exposed++
		}
	}
	warn := func(format string, args ...any) { w.result.Warnings.Warn("", 0, format, args...) }
	if exposed > 0 {
		warn("the last release has %s of locked bundle %q in the open: they stay readable, here and where it is published, until satchel prune --keep 1 --grace 0 removes every earlier release",
			units.Count(exposed, "concept"), b.Name)
	}
	switch {
	case before.Bundle == "":
	case before.KeyID != b.key.ID():
		warn("locked bundle %q has another key than in the last release, so the keys that players have do not fit it", b.Name)
	case before.IsOpen() && !b.Open:
		warn("the last release has published the key of bundle %q: to lock it again, give it a new key", b.Name)
	}
}

func (w *writer) writeLock(ctx context.Context, b *lockedBundle, before release.Lock) (l release.Lock, _ error) {
	s := &sealer{key: b.key, folder: w.out, names: release.SealedNames{}}
	inner, done, err := w.writerFor(ctx, b, s, before)
	if err != nil {
		return l, err
	}
	defer done()
	object, err := inner.writeRelease(ctx)
	if err != nil {
		return l, err
	}
	part, err := destination.ReadIndex(ctx, inner.out.files, object)
	if err != nil {
		return l, err
	}
	itself := &release.Index{Concepts: []release.Concept{{Variants: []release.Variant{{Object: object}}}}}
	content, err := destination.ContentDigest(part)
	if err != nil {
		return l, err
	}
	l = release.Lock{
		Bundle: b.Name, Place: b.place, KeyID: b.key.ID(), Content: b.key.Mark("content", content[:]),
		Entry: b.key.SealEntry(seal.Entry{Object: object, Sealed: s.namesOf(itself)}),
	}
	if b.Open {
		l.Key = release.Digest(b.key)
	}
	inventory := b.inventory(s.names, append(part.Files(), itself.Files()...))
	var same *release.Object // nobody would use a patch
	if before.Inventory.SHA256 == release.Sum(inventory) {
		same = &before.Inventory
	}
	l.Inventory, err = w.storeText(ctx, inventory, same)
	return l, err
}

// writerFor returns the writer of a bundle's part, which continues from the previous part if that has the same key.
func (w *writer) writerFor(ctx context.Context, b *lockedBundle, s *sealer, before release.Lock) (_ *writer, done func(), _ error) {
	inner := &writer{Options: w.Options, plan: w.planOf(b.part), result: w.result}
	if before.KeyID == b.key.ID() {
		_, err := w.out.read(func(r destination.Reader) ([]byte, error) {
			part, entry, err := destination.ReadPart(ctx, r, before, b.key)
			if err == nil {
				maps.Copy(s.names, part.Sealed)
				maps.Copy(s.names, entry.Sealed)
				inner.before = &entry.Object
			}
			return nil, err
		})
		if err != nil && w.Base != nil {
			return nil, nil, fmt.Errorf("read the base's part of the index: %w", err)
		}
	}
	if inner.packed = nil; w.Base != nil {
		inner.Base = &Base{Site: destination.Unsealed(w.Base.Site, s.find), Head: w.Base.Head}
	}
	var err error
	if inner.Options, done, err = withPacks(inner.Options); err != nil {
		return nil, nil, err
	}
	inner.out = &output{sealer: s, files: destination.Unsealed(w.out.files, s.find)}
	if inner.packed != nil {
		inner.out.base = inner.packed
	}
	return inner, done, nil
}

// markDigits is how much of a name's keyed digest an inventory has.
const markDigits = 16

func (b *lockedBundle) mark(purpose string, words ...string) string {
	return b.key.Mark(purpose, []byte(strings.Join(words, "\x00"))).String()[:markDigits]
}

// outline returns a concept's entry in a [release.Outline]. Only the language stays as it is,
// since its fallback goes by more than equality.
func (b *lockedBundle) outline(c release.Concept) (conditions []map[string]string) {
	for _, v := range c.Variants {
		when := map[string]string{}
		for variable, value := range v.When {
			hidden := b.mark("value", c.Name, strings.ToLower(variable), strings.ToLower(value))
			switch variable {
			case release.Quality: // any tier stands in for any other
			case release.Language:
				when[variable] = value
			case release.Platform:
				when[variable] = hidden
			default:
				when["v"+b.mark("variable", c.Name, strings.ToLower(variable))] = hidden
			}
		}
		if !slices.ContainsFunc(conditions, func(other map[string]string) bool { return maps.Equal(other, when) }) {
			conditions = append(conditions, when)
		}
	}
	// Their own order would hint at the values.
	slices.SortFunc(conditions, func(a, b map[string]string) int { return strings.Compare(inspect.Describe(a), inspect.Describe(b)) })
	return conditions
}

// inventory returns the text of a [release.Inventory].
func (b *lockedBundle) inventory(names release.SealedNames, files []release.File) []byte {
	v := release.Inventory{Format: release.Format, Sizes: map[release.SealedName]int64{}, Variants: release.Outline{}}
	for _, f := range files {
		v.Sizes[names[f.Path]] = f.Size
	}
	for _, c := range b.part.Concepts {
		mark, conditions := b.mark("concept", c.Name), b.outline(c)
		if b.has[c.Name] {
			v.Concepts = append(v.Concepts, mark)
		}
		if !b.has[c.Name] || len(conditions) > 1 || len(conditions[0]) > 0 {
			v.Variants[mark] = conditions
		}
	}
	slices.Sort(v.Concepts)
	text, _ := json.Marshal(v) // plain data
	return text
}
