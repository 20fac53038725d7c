package download

import (
	"errors"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/transport"
)

// fetchHashed tries the ways to get an object whose digest is known, the smallest download first.
func (d *objectFetch) fetchHashed() error {
	if d.o.Chunks != nil { // a later version can reuse even an unfinished download
		_ = d.cache.AddVersion(d.o.Name, d.o.Chunks.Version) // noteArrival tries again, and reports a failure
	}
	if d.o.Patch != nil {
		err := d.fetchPatched()
		if err == nil || d.isFinal(err) {
			return err
		}
		d.log.Warn("a patch failed; downloading the object without it", "concept", d.o.Name, "error", err)
		d.startOver()
	}
	if d.mayReuse(d.o) {
		err := d.fetchMissingChunks()
		if err == nil || d.isFinal(err) || isBusyHost(err) {
			return err
		}
		if !errors.Is(err, errNoGain) {
			d.log.Warn("the missing chunks did not arrive; downloading the whole object", "concept", d.o.Name, "error", err)
		}
		d.startOver()
	}
	return d.fetchUnaided()
}

// isBusyHost reports whether the host has refused a request for now. That is no reason to ask it for more.
func isBusyHost(err error) bool {
	status, refused := errors.AsType[*transport.StatusError](err)
	return refused && (status.Code >= 500 || status.Code == 429)
}

// fetchUnaided downloads an object with no help from what is local.
func (d *objectFetch) fetchUnaided() error {
	whole := d.fetchWhole
	if d.o.Compressed {
		whole = d.fetchCompressed
	}
	// The bad bytes may have been an earlier run's, or a passing fault's. So each mirror
	// gets a turn, and then the first host another.
	err := whole()
	for errors.Is(err, cache.ErrCorrupt) && !errors.Is(err, cache.ErrMissing) && d.skipHosts < d.hosts {
		d.log.Warn("a download failed verification; trying again", "concept", d.o.Name)
		d.skipHosts++
		d.startOver()
		err = whole()
	}
	return err
}

// report tells how far the current way has come. total may be -1.
func (d *objectFetch) report(done, total int64) {
	d.arrived = done
	if total >= 0 {
		total += d.wasted + d.o.tableToKeep()
	}
	d.Progress(d.wasted+done, total)
}

// startOver notes that the current way has failed. Its bytes have travelled, so they stay in the progress.
func (d *objectFetch) startOver() { d.wasted, d.arrived = d.wasted+d.arrived, 0 }

// noteArrival makes an object with chunks known to later updates, and deletes its parts and drafts.
func (d *objectFetch) noteArrival() {
	if err := errors.Join(d.cache.AddVersion(d.o.Name, d.o.Chunks.Version), d.cache.DeleteLeftovers(d.o.Chunks.Digest)); err != nil {
		d.log.Warn("the records of an object's chunks were not updated", "concept", d.o.Name, "error", err)
	}
}
