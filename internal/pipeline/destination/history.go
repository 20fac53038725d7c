package destination

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
)

const historyFolder = StateFolder + "/history"

// A Record is one head that a channel has had.
type Record struct {
	Head     *release.Head
	Action   string // such as "publish"; empty if it is not known
	Restores uint64 // for a rollback, the sequence that it went back to
}

type recordFile struct {
	Format   int             `json:"format"`
	Action   string          `json:"action,omitempty"`
	Restores uint64          `json:"restores,omitempty"`
	Head     json.RawMessage `json:"head"`
}

// RecordPath returns where a destination keeps one record.
func RecordPath(channel string, sequence uint64) string {
	return fmt.Sprintf("%s/%s/%08d.json", historyFolder, channel, sequence)
}

// recorded returns the sequences in a channel's history, lowest first.
func recorded(ctx context.Context, s ReadWriter, channel string) ([]uint64, error) {
	entries, err := s.List(ctx, historyFolder+"/"+channel)
	var sequences []uint64
	for _, e := range entries {
		if n, err := strconv.ParseUint(strings.TrimSuffix(path.Base(e.Path), ".json"), 10, 64); err == nil && e.Path == RecordPath(channel, n) {
			sequences = append(sequences, n)
		}
	}
	slices.Sort(sequences)
	return sequences, err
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
	var file recordFile
	var head *release.Head
	if err = json.Unmarshal(data, &file); err == nil {
		err = release.CheckFormat("history", file.Format)
	}
	if err == nil {
		head, err = release.DecodeHead(file.Head)
	}
	if err != nil {
		return Record{}, fmt.Errorf("%s at %s: %w; if it is damaged, delete it", RecordPath(channel, sequence), s, err)
	}
	return Record{head, file.Action, file.Restores}, nil
}

// History returns the heads that a channel has had, the newest first.
func History(ctx context.Context, s ReadWriter, c *Channel) ([]Record, error) {
	sequences, err := recorded(ctx, s, c.Name)
	if err != nil {
		return nil, err
	}
	records := make([]Record, len(sequences))
	err = parallel.Each(ctx, 16, sequences, func(ctx context.Context, sequence uint64) (err error) {
		i, _ := slices.BinarySearch(sequences, sequence)
		records[i], err = readRecord(ctx, s, c.Name, sequence)
		return err
	})
	if err != nil {
		return nil, err
	}
	if c.Head != nil && !slices.Contains(sequences, c.Head.Sequence) {
		records = append(records, Record{Head: c.Head})
	}
	slices.Reverse(records)
	return records, nil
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
