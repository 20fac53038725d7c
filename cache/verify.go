package cache

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/satchel/satchel/internal/base/lean"
	"github.com/satchel/satchel/internal/base/pace"
)

// A Report says what [Verify] found. Whatever it lists has been dropped or mended.
type Report struct {
	Objects int   // number of intact objects
	Bytes   int64 // their total size

	Damaged        []Digest // objects that were corrupt or whose file had vanished
	DamagedRecords []string // names of records that were corrupt

	// Repairs has a sentence for each other fault that the store has met since it
	// was opened or last verified, such as a catalogue that had to be rebuilt.
	Repairs []string
}

// OK reports whether there was no damage of any kind.
func (r Report) OK() bool {
	return len(r.Damaged)+len(r.DamagedRecords)+len(r.Repairs) == 0
}

// Verify reads every record, checks every object against its SHA-256, and drops
// what is damaged. Damage is not an error: see [Report.OK]. With an error, the
// report covers what was checked until then.
//
// The store may be in use meanwhile. Verify counts as a use of every object, but
// keeps their order of use.
func Verify(ctx context.Context, s Store) (Report, error) {
	var r Report
	if err := r.checkRecords(ctx, s); err != nil {
		return r, err
	}
	if err := r.checkObjects(ctx, s); err != nil {
		return r, err
	}
	var err error
	if r.Repairs, err = s.audit(ctx); err != nil {
		return r, err
	}
	return r, s.Sync()
}

func (r *Report) checkRecords(ctx context.Context, s Store) error {
	names, err := s.ListRecords("")
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := ctx.Err(); err != nil {
			return err
		}
		_, err := s.Record(name)
		if errors.Is(err, ErrCorrupt) {
			r.DamagedRecords = append(r.DamagedRecords, name)
		} else if err != nil && !errors.Is(err, ErrMissing) {
			return err
		}
	}
	return nil
}

func (r *Report) checkObjects(ctx context.Context, s Store) error {
	entries, err := s.listRecorded()
	if err != nil {
		return err
	}
	lean.SortFunc(entries, func(a, b Entry) int { return a.Used.Compare(b.Used) })
	buf := make([]byte, pace.Slice)
	for _, e := range entries {
		switch err := checkObject(ctx, s, e.Digest, buf); {
		case err == nil:
			r.Objects++
			r.Bytes += e.Size
		case errors.Is(err, ErrCorrupt):
			r.Damaged = append(r.Damaged, e.Digest)
			if err := s.Delete(e.Digest); err != nil {
				return err
			}
		case !errors.Is(err, ErrMissing): // merely missing: deleted since List
			return fmt.Errorf("verifying object %s: %w", e.Digest, err)
		}
	}
	return ctx.Err()
}

func checkObject(ctx context.Context, s Store, d Digest, buf []byte) error {
	o, err := s.Open(d)
	if err != nil {
		return err
	}
	defer o.Close()
	got, err := hashAll(ctx, io.NewSectionReader(o, 0, o.Size()), buf)
	if err == nil && got != d {
		return ErrCorrupt
	}
	return err
}

// hashAll returns the digest of what r holds, giving way between slices.
func hashAll(ctx context.Context, r io.Reader, buf []byte) (Digest, error) {
	h := sha256.New()
	for ctx.Err() == nil {
		n, err := r.Read(buf)
		h.Write(buf[:n])
		if err == io.EOF {
			return Digest(h.Sum(nil)), nil
		} else if err != nil {
			return Digest{}, err
		}
		pace.Yield()
	}
	return Digest{}, ctx.Err()
}
