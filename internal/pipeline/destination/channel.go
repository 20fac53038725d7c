package destination

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"time"

	"github.com/satchel/satchel/internal/format/release"
)

// A Channel is what a destination held for one channel when it was read.
type Channel struct {
	Name string

	// Head is nil for a new channel. If the head's file is lost or damaged, it is
	// the last head in the history, and Lost is set.
	Head *release.Head
	Lost bool

	data    []byte
	version Version
}

// ReadChannel reads a channel in order to write its next head.
func ReadChannel(ctx context.Context, s ReadWriter, name string) (*Channel, error) {
	if err := CheckChannel(name); err != nil {
		return nil, err
	}
	c := &Channel{Name: name}
	var err, damage error
	if c.data, c.version, err = s.Get(ctx, HeadPath(name)); err == nil {
		if c.Head, damage = release.DecodeHead(c.data); damage == nil {
			return c, nil
		}
		damage = fmt.Errorf("%s at %s will not be replaced: %w", HeadPath(name), s, damage)
		var other struct{ Format int }
		if json.Unmarshal(c.data, &other) == nil && other.Format > release.Format {
			return nil, damage
		}
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	sequences, _, err := recorded(ctx, s, name)
	if err != nil {
		return nil, err
	}
	if len(sequences) == 0 {
		return c, damage
	}
	last, err := readRecord(ctx, s, name, sequences[len(sequences)-1])
	c.Head, c.Lost = last.Head, true
	return c, err
}

// Ranges returns the head's ranges, if there is a head.
func (c *Channel) Ranges() []release.Range {
	if c.Head == nil {
		return nil
	}
	return c.Head.Indexes
}

// Rollout returns the rollout that is running, or nil.
func (c *Channel) Rollout() *release.Rollout {
	if c.Head == nil {
		return nil
	}
	return c.Head.Rollout
}

// CheckSigners refuses to follow a signed head with an unsigned one.
func (c *Channel) CheckSigners(signers Signers) error {
	if len(signers) == 0 && c.Head != nil && c.Head.Signatures() > 0 {
		return fmt.Errorf("the head of channel %q is signed, and players with its key would refuse an unsigned one: add --sign KEYFILE", c.Name)
	}
	return nil
}

// Holds reports whether the channel already is as a change would leave it.
func (c *Channel) Holds(change Change) bool {
	return c.Head != nil && !c.Lost && c.Head.Channel == c.Name && sameFiles(c.Head.Indexes, change.Ranges) &&
		sameRollout(c.Head.Rollout, change.Rollout) && change.Signers.signed(c.Head) &&
		(change.Basis == nil || reflect.DeepEqual(c.Head.Basis, change.Basis))
}

// A Change is the next head of a channel.
type Change struct {
	Ranges  []release.Range
	Signers Signers

	// Rollout is nil if all players get Ranges. A new one leaves Began zero.
	Rollout *release.Rollout

	// Action, Message and Restores go into the history.
	Action, Message string
	Restores        uint64

	// Base is a head elsewhere that the new one continues. The new one is numbered
	// after it, or the same if it has the same content.
	Base *release.Head

	// Basis goes into the head.
	Basis *release.Basis
}

// ContinueFrom sets Base and, if Ranges add anything to that head, Basis.
func (c *Change) ContinueFrom(base *release.Head) {
	if c.Base = base; !SameContent(base.Indexes, c.Ranges) {
		c.Basis = &release.Basis{Channel: base.Channel, Indexes: base.IndexTags()}
	}
}

// An Outcome is the result of [WriteHead].
type Outcome struct {
	Head *release.Head

	// Changed is false if the channel, or the base, already had this release.
	Changed bool

	// Keys compares the signatures with those of the head before.
	Keys KeyChange
}

// WriteHead gives a channel its next head, once every file that the head names is in
// place. It numbers and signs the head for this destination, and fails with [ErrConflict]
// if the channel has moved since it was read.
func WriteHead(ctx context.Context, s ReadWriter, c *Channel, change Change) (Outcome, error) {
	if c.Holds(change) {
		return Outcome{Head: c.Head}, nil
	}
	if err := c.CheckSigners(change.Signers); err != nil {
		return Outcome{}, err
	}
	sequences, _, err := recorded(ctx, s, c.Name)
	if err != nil {
		return Outcome{}, err
	}
	next, outcome := c.number(change, sequences)
	data, err := next.Encode(change.Signers...)
	if err != nil {
		return Outcome{}, err
	}
	if outcome.Head, err = release.DecodeHead(data); err != nil {
		return Outcome{}, err
	}
	// A writer that was killed just after its head left no record of it.
	if c.Head != nil && !c.Lost && (len(sequences) == 0 || sequences[len(sequences)-1] < c.Head.Sequence) {
		if err := writeRecord(ctx, s, c.Name, c.Head.Sequence, recordFile{Head: c.data}); err != nil {
			return Outcome{}, err
		}
	}
	if err := s.Flush(ctx); err != nil {
		return Outcome{}, err
	}
	if err := s.Swap(ctx, HeadPath(c.Name), data, c.version); errors.Is(err, ErrConflict) {
		return Outcome{}, fmt.Errorf("%s at %s was not replaced, because %w: look at satchel history, and then run this again", HeadPath(c.Name), s, err)
	} else if err != nil {
		return Outcome{}, fmt.Errorf("write %s at %s: %w", HeadPath(c.Name), s, err)
	}
	record := recordFile{Action: change.Action, Message: change.Message, Restores: change.Restores, Head: data}
	if err := writeRecord(context.WithoutCancel(ctx), s, c.Name, next.Sequence, record); err != nil {
		return outcome, fmt.Errorf("release %d is out, but is not in the history yet: %w", next.Sequence, err)
	}
	return outcome, nil
}

// number returns the head that follows the channel's, its history and the base.
func (c *Channel) number(change Change, sequences []uint64) (*release.Head, Outcome) {
	now := time.Now().UTC().Truncate(time.Millisecond)
	next := &release.Head{Channel: c.Name, Indexes: change.Ranges, Basis: change.Basis, Sequence: 1, Published: now}
	outcome := Outcome{Changed: true}
	follow := func(h *release.Head) {
		if h == nil {
			return
		}
		next.Sequence = max(next.Sequence, h.Sequence+1)
		if !next.Published.After(h.Published) && !release.Incredible(h.Published, now) {
			next.Published = h.Published.Add(time.Millisecond)
		}
		outcome.Keys = max(outcome.Keys, change.Signers.After(h))
	}
	follow(c.Head)
	if len(sequences) > 0 {
		next.Sequence = max(next.Sequence, sequences[len(sequences)-1]+1)
	}
	base := &Channel{Name: c.Name, Head: change.Base}
	if base.Holds(change) && base.Head.Sequence >= next.Sequence &&
		!release.Incredible(base.Head.Published, now) && (c.Head == nil || base.Head.Published.After(c.Head.Published)) {
		next.Sequence, next.Published, outcome.Changed = base.Head.Sequence, base.Head.Published, false
	} else {
		follow(change.Base)
	}
	if change.Rollout != nil {
		next.Rollout = new(*change.Rollout)
		next.Rollout.Began = cmp.Or(next.Rollout.Began, next.Sequence)
	}
	return next, outcome
}
