package devserver

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// recentIndexes is how many indexes can be downloaded or edited, the latest included.
const recentIndexes = 4

// heads writes the heads of editions. It writes a whole index only when a game needs one,
// since that takes time in proportion to the folder. It is safe for concurrent use.
type heads struct {
	recent atomic.Pointer[[]*indexText] // the latest first

	mu      sync.Mutex // guards encoder, and is held while recent is replaced
	encoder encoder
}

// find returns a recent index by its digest, or nil.
func (h *heads) find(d release.Digest) *indexText {
	for _, text := range h.texts() {
		if text.SHA256 == d {
			return text
		}
	}
	return nil
}

func (h *heads) texts() []*indexText {
	if list := h.recent.Load(); list != nil {
		return *list
	}
	return nil
}

// of returns an edition's head, for a game that has parsed the index with that digest. If
// only objects have changed since, the head names that index again and lists the edits.
func (h *heads) of(e *Edition, base release.Digest) ([]byte, error) {
	head := release.Head{Channel: destination.DefaultChannel, Sequence: e.Sequence, Published: e.Built.UTC(), Dev: true, Problems: e.Problems.Lines()}
	if text := h.find(base); text != nil && text.sequence >= e.editsSince && text.sequence <= e.Sequence {
		head.Indexes, head.Edits = []release.Range{{Object: text.Object}}, e.editsAfter(text.sequence)
		if data, err := head.Encode(nil); err != nil || len(data) <= release.MaxHeadSize {
			return data, err
		}
	}
	text, err := h.wholeIndex(e)
	if err != nil {
		return nil, err
	}
	head.Indexes, head.Edits = []release.Range{{Object: text.Object}}, nil
	return head.Encode(nil)
}

func (h *heads) wholeIndex(e *Edition) (*indexText, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	recent := h.texts()
	if i := slices.IndexFunc(recent, func(text *indexText) bool { return text.sequence == e.Sequence }); i >= 0 {
		return recent[i], nil
	}
	data, err := h.encoder.encode(e.Index())
	if err != nil {
		return nil, err
	}
	text := &indexText{release.Object{SHA256: release.Sum(data), Size: int64(len(data))}, data, e.Sequence}
	h.recent.Store(new(append([]*indexText{text}, recent[:min(len(recent), recentIndexes-1)]...)))
	return text, nil
}

// An indexText is the index of the edition with that sequence, as JSON.
type indexText struct {
	release.Object
	data     []byte
	sequence uint64
}
