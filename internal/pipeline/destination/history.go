package destination

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
)

const historyFolder = StateFolder + "/history"

// ErrBadRecord means that a file of the history has arrived, and cannot be understood.
var ErrBadRecord = errors.New("a record of the history is unreadable")

// BadRecord returns the [ErrBadRecord] for one file.
func BadRecord(s Reader, path string, cause error) error {
	return fmt.Errorf("%w: %s at %s: %w; if it is damaged, delete it", ErrBadRecord, path, s, cause)
}

// A Record is one head that a channel has had.
type Record struct {
	Head     *release.Head
	Action   string // such as "publish"; empty if it is not known
	Message  string // from its publisher
	Restores uint64 // for a rollback, the sequence that it went back to

	// Written is when the destination got the record, by its own clock. It is zero for a
	// head that has no record yet.
	Written time.Time
}

type recordFile struct {
	Format   int             `json:"format"`
	Action   string          `json:"action,omitempty"`
	Message  string          `json:"message,omitempty"`
	Restores uint64          `json:"restores,omitempty"`
	Head     json.RawMessage `json:"head"`
}

// HistoryPath returns where a destination keeps a file about a channel's past.
func HistoryPath(channel, name string) string { return historyFolder + "/" + channel + "/" + name }

// RecordPath returns where a destination keeps one record.
func RecordPath(channel string, sequence uint64) string {
	return HistoryPath(channel, fmt.Sprintf("%08d.json", sequence))
}

// recorded returns the sequences in a channel's history, lowest first, and when each was written.
func recorded(ctx context.Context, s ReadWriter, channel string) ([]uint64, map[uint64]time.Time, error) {
	entries, err := s.List(ctx, historyFolder+"/"+channel)
	written := map[uint64]time.Time{}
	for _, e := range entries {
		if n, err := strconv.ParseUint(strings.TrimSuffix(path.Base(e.Path), ".json"), 10, 64); err == nil && e.Path == RecordPath(channel, n) {
			written[n] = e.Modified
		}
	}
	return slices.Sorted(maps.Keys(written)), written, err
}

func writeRecord(ctx context.Context, s ReadWriter, channel string, sequence uint64, r recordFile) error {
	r.Format = release.Format
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := s.Swap(ctx, RecordPath(channel, sequence), data, ""); !errors.Is(err, ErrConflict) {
		return err
	}
	return nil // the next writer has recorded it
}

func readRecord(ctx context.Context, s ReadWriter, channel string, sequence uint64) (Record, error) {
	data, _, err := s.Get(ctx, RecordPath(channel, sequence))
	if err != nil {
		return Record{}, err
	}
	file, head, err := decodeRecord(s, RecordPath(channel, sequence), data)
	if err != nil {
		return Record{}, err
	}
	return Record{Head: head, Action: file.Action, Message: file.Message, Restores: file.Restores}, nil
}

func decodeRecord(s Reader, path string, data []byte) (file recordFile, head *release.Head, err error) {
	if err = json.Unmarshal(data, &file); err == nil {
		err = release.CheckFormat("history", file.Format)
	}
	if err == nil {
		head, err = release.DecodeHead(file.Head)
	}
	if err != nil {
		return file, nil, BadRecord(s, path, err)
	}
	return file, head, nil
}

// History returns the heads that a channel has had, the newest first. With [ErrBadRecord] it
// still returns the others.
func History(ctx context.Context, s ReadWriter, c *Channel) ([]Record, error) {
	sequences, written, err := recorded(ctx, s, c.Name)
	if err != nil {
		return nil, err
	}
	records, bad := make([]Record, len(sequences)), make([]error, len(sequences))
	err = parallel.Each(ctx, 16, sequences, func(ctx context.Context, sequence uint64) (err error) {
		i, _ := slices.BinarySearch(sequences, sequence)
		if records[i], err = readRecord(ctx, s, c.Name, sequence); errors.Is(err, ErrBadRecord) {
			bad[i], err = err, nil
		}
		records[i].Written = written[sequence]
		return err
	})
	if err != nil {
		return nil, err
	}
	records = slices.DeleteFunc(records, func(r Record) bool { return r.Head == nil })
	if c.Head != nil && !slices.ContainsFunc(records, func(r Record) bool { return r.Head.Sequence == c.Head.Sequence }) {
		records = append(records, Record{Head: c.Head})
	}
	slices.Reverse(records)
	return records, cmp.Or(bad...)
}

// Channels returns the names of all channels that have a head or a history. It
// passes over other JSON files, unless they may be damaged heads.
func Channels(ctx context.Context, s ReadWriter) ([]string, error) {
	top, err := s.List(ctx, "")
	if err != nil {
		return nil, err
	}
	records, err := s.List(ctx, historyFolder)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, e := range records {
		if name := path.Base(path.Dir(e.Path)); path.Dir(path.Dir(e.Path)) == historyFolder && CheckChannel(name) == nil {
			names = append(names, name)
		}
	}
	for _, e := range top {
		name, ok := strings.CutSuffix(e.Path, ".json")
		if !ok || CheckChannel(name) != nil {
			continue
		}
		data, _, err := s.Get(ctx, e.Path)
		if err != nil {
			return nil, err
		}
		if text := string(data); strings.Contains(text, `"channel"`) && strings.Contains(text, `"sequence"`) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}
