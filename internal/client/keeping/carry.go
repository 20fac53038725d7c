package keeping

import (
	"errors"
	"slices"
	"strings"

	"github.com/satchel/satchel/cache"
)

// RecordsOf returns the names of an owner's records, whichever package has written them.
func RecordsOf(store cache.Store, owner string) []string {
	names, _ := store.ListRecords("") // what cannot be listed cannot be read
	return slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name+"/", "/"+owner+"/") })
}

// CarryOver gives the first of some owners the records of the others. Their kept lists are
// joined. Of any other kind of record, those of the first owner that has some stay.
func CarryOver(store cache.Store, owners []string) (err error) {
	for _, former := range owners[1:] {
		names := RecordsOf(store, former)
		if len(names) == 0 {
			continue
		}
		own := RecordsOf(store, owners[0])
		for _, name := range names {
			kind, rest, _ := strings.Cut(name, former)
			value, moveErr := store.Record(name)
			switch {
			case moveErr != nil:
			case kind == keptPrefix:
				moveErr = store.UpdateRecord(kind+owners[0], func(old []byte) []byte { return encodeKept(decodeKept(old).Plus(decodeKept(value))) })
			case !slices.ContainsFunc(own, func(name string) bool { return strings.HasPrefix(name, kind) }):
				moveErr = store.SetRecord(kind+owners[0]+rest, value)
			}
			if moveErr == nil {
				moveErr = store.SetRecord(name, nil)
			}
			err = errors.Join(err, moveErr)
		}
	}
	return err
}
