package indexes

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/transport"
)

// getIndex returns the text of the index that a head names.
func (s *Shelf) getIndex(ctx context.Context, o release.Object, base view.Base, dev bool) ([]byte, error) {
	file, supply := o.File(), s.opts.Supply
	if dev && !o.Compressed() { // it is not saved, so it has no need of the store
		text, _, err := s.get(ctx, transport.Request{URL: base.Resolve(file.Path), Size: o.Size, Verified: true})
		if err == nil && sum(text) != o.SHA256 {
			err = fmt.Errorf("the index: %w", cache.ErrCorrupt)
		}
		return text, err
	}
	digest := cache.Digest(o.SHA256)
	defer supply.Stock.Hold(digest)()
	if text, err := supply.Stock.ReadAll(digest); err == nil {
		return text, nil
	}
	object := &download.Object{
		ID: retention.ByDigest(digest), Name: "(index)", Size: o.Size, AboveQuota: true,
		URL: base.Resolve(file.Path), Stored: file.Size, Compressed: o.Compressed(),
	}
	for _, p := range o.Patches {
		supply.OfferPatch(object, cache.Digest(p.From), base.Resolve(o.PatchFile(p).Path), p.Size)
	}
	done := make(chan error, 1)
	ticket := &download.Ticket{Object: object, Class: s.class(), Done: func(r download.Result) { done <- r.Err }}
	supply.Queue.Add(ticket)
	defer supply.Queue.Leave(ticket)
	select {
	case err := <-done:
		if err != nil {
			return nil, err
		}
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	return supply.Stock.ReadAll(digest)
}

// class is urgent while everything waits for an index.
func (s *Shelf) class() transport.Class {
	if s.view.Load() == nil {
		return transport.Urgent
	}
	return transport.Normal
}

// inMemory is how much of a download is held in memory while its end is unknown.
// The rest goes through the store, so that an endless body costs no more than this.
const inMemory = 4 << 20

// get downloads a head or an index.
func (s *Shelf) get(ctx context.Context, r transport.Request) ([]byte, transport.Validators, error) {
	r.Class = s.class
	stream, err := s.opts.Client.Open(ctx, r)
	if err != nil {
		return nil, transport.Validators{}, err
	}
	defer stream.Close()
	for {
		text, err := s.read(stream)
		if !errors.Is(err, transport.ErrRestarted) {
			return text, stream.Validators(), err
		}
	}
}

var errTooLarge = fmt.Errorf("the index is larger than the limit of %d bytes", release.MaxIndexSize)

func (s *Shelf) read(stream *transport.Stream) ([]byte, error) {
	if stream.Size() > release.MaxIndexSize {
		return nil, errTooLarge
	}
	var start bytes.Buffer
	start.Grow(int(min(max(stream.Size(), 0), inMemory)) + bytes.MinRead)
	if n, err := start.ReadFrom(io.LimitReader(stream, inMemory)); err != nil || n < inMemory {
		return start.Bytes(), err
	}
	if !bytes.ContainsAny(start.Bytes()[:64<<10], "[{") {
		return nil, errors.New("the file is not JSON: check the URL")
	}
	var first json.RawMessage
	if json.NewDecoder(bytes.NewReader(start.Bytes()[:release.MaxHeadSize])).Decode(&first) == nil && release.LooksLikeHead(first) {
		return nil, fmt.Errorf("the head is larger than the limit of %d bytes", release.MaxHeadSize)
	}
	draft, err := s.opts.Supply.Stock.Scratch(-1)
	if err != nil {
		return nil, err
	}
	defer func() { _ = draft.Discard() }() // if this fails, collection gets it
	n, err := io.Copy(draft, io.LimitReader(stream, release.MaxIndexSize-inMemory+1))
	if err != nil {
		return nil, err
	}
	if n+inMemory > release.MaxIndexSize {
		return nil, errTooLarge
	}
	text := make([]byte, inMemory+n)
	copy(text, start.Bytes())
	_, err = io.ReadFull(io.NewSectionReader(draft, 0, n), text[inMemory:])
	return text, err
}
