package retention

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/format/release"
)

// A note is a record that says what an object is for. Its name is KIND/[SCOPE/]OWNER/OBJECT/NUMBER
// and says it all, so two writers never change the same note, and one listing reads them all.
type note struct {
	kind          noteKind
	scope         string // "", or a hash and a slash
	owner, object cache.Digest
	number        int64
}

type noteKind string

const (
	partNote    noteKind = "v1/part/"    // the object holds the owner's bytes from that offset
	versionNote noteKind = "v1/version/" // the owner is a version of the scope's concept; the object is its chunk table, of that size
	derivedNote noteKind = "v1/derived/" // the object is what the decoder with that number made of the owner
	aheadNote   noteKind = "v1/ahead/"   // the object was read ahead at that time
	indexNote   noteKind = "v1/index/"   // the object is an index; the record's value is its base URL, whose hash is the scope
)

var allNotes = []noteKind{partNote, versionNote, derivedNote, aheadNote, indexNote}

func (n note) name() string {
	return fmt.Sprintf("%s%s%s/%s/%d", n.kind, n.scope, n.owner, n.object, n.number)
}

// conceptKey returns the scope that stands for a concept, or for any other text.
func conceptKey(concept string) string { return fmt.Sprintf("%x/", sha256.Sum256([]byte(concept))) }

func (c *Cache) addNote(n note, value string) error {
	if _, err := c.Record(n.name()); err == nil {
		return nil
	}
	return c.SetRecord(n.name(), []byte(value))
}

// notes lists those of one kind whose names go on with prefix. What cannot be read is left out,
// and costs only a download.
func (c *Cache) notes(kind noteKind, prefix string) (all []note) {
	names, _ := c.ListRecords(string(kind) + prefix)
	for name := range paced(names) {
		fields := strings.Split(name[len(kind):], "/")
		n := note{kind: kind}
		if len(fields) == 4 {
			n.scope, fields = fields[0]+"/", fields[1:]
		}
		if len(fields) != 3 {
			continue
		}
		var err error
		n.number, err = strconv.ParseInt(fields[2], 10, 64)
		err = errors.Join(err, (*release.Digest)(&n.owner).UnmarshalText([]byte(fields[0])), (*release.Digest)(&n.object).UnmarshalText([]byte(fields[1])))
		if err == nil && n.number >= 0 {
			all = append(all, n)
		}
	}
	return all
}

// deleteStaleNotes deletes those whose objects are gone. A version is of use without its table.
// It needs deleteMu.
func (c *Cache) deleteStaleNotes(all []note) (err error) {
	for n := range paced(all) {
		isStale := func() bool { return !c.Has(n.object) && (n.kind != versionNote || !c.hasSomeOf(n.owner)) }
		if isStale() {
			err = errors.Join(err, c.forget(n.name(), isStale, n.object))
		}
	}
	return err
}

// forgetGone is forgetURLs and deleteStaleNotes for a caller that does not have deleteMu.
func (c *Cache) forgetGone(notes []note, urls ...ID) error {
	c.deleteMu.Lock()
	defer c.deleteMu.Unlock()
	return errors.Join(c.forgetURLs(urls), c.deleteStaleNotes(notes))
}

// An Index is the text of an index, and the URL that its paths resolve against.
type Index struct {
	Text cache.Digest
	Base string
}

// NoteIndex tells every process that an object is an index. While any of them holds that object,
// collection spares what it names.
func (c *Cache) NoteIndex(x Index) error {
	return c.addNote(note{kind: indexNote, scope: conceptKey(x.Base), owner: x.Text, object: x.Text}, x.Base)
}

// DropIndexObjects deletes objects that have held an index, unless they are still protected, and
// makes a collection due. The loss of an index does not, since its content may be wanted again.
func (c *Cache) DropIndexObjects(objects []cache.Digest) error {
	if slices.ContainsFunc(objects, c.Has) {
		c.replaced.Store(true)
	}
	return c.deleteUnpinned(objects)
}

// Indexes returns the noted indexes that are pinned or held, and reports whether there is one that
// is neither. Then a collection is due, which deletes that index too.
func (c *Cache) Indexes() (retained []Index, due bool) {
	pinned, isHeld := setOf(c.storedPins(pinFolders[IndexPin])), c.heldNow()
	for _, n := range c.notes(indexNote, "") {
		if !pinned[ByDigest(n.object)] && !isHeld(n.object) {
			due = due || c.Has(n.object)
		} else if base, err := c.Record(n.name()); err == nil {
			retained = append(retained, Index{n.object, string(base)})
		}
	}
	return retained, due || c.replaced.Load()
}
