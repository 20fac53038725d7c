package indexes

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/transport"
)

// inMemory is how much of a download is held in memory while its end is unknown.
// The rest goes through the cache, so that an endless body costs no more than this.
const inMemory = 4 << 20

// get downloads a head or an index. It calls answered before it reads the body.
func (rm *remote) get(ctx context.Context, st state, r transport.Request, answered func()) ([]byte, transport.Validators, error) {
	r.Class = st.fetchClass
	stream, err := rm.host.Open(ctx, r)
	if err != nil {
		return nil, transport.Validators{}, err
	}
	defer stream.Close()
	answered()
	for {
		text, err := rm.read(stream)
		if !errors.Is(err, transport.ErrRestarted) {
			return text, stream.Validators(), err
		}
	}
}

var errTooLarge = fmt.Errorf("the index is larger than the limit of %d bytes", release.MaxIndexSize)

func (rm *remote) read(stream *transport.Stream) ([]byte, error) {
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
	if err := json.NewDecoder(bytes.NewReader(start.Bytes()[:release.MaxHeadSize])).Decode(&first); err == nil && release.LooksLikeHead(first) {
		return nil, fmt.Errorf("the head is larger than the limit of %d bytes", release.MaxHeadSize)
	}
	draft, err := rm.cache.TempDraft(-1)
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
