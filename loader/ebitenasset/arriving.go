package ebitenasset

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/workers"
)

// One goroutine refills all of a game's players, so it must never wait for the network. A track
// that is still arriving is therefore decoded ahead on another goroutine, which may wait.
const (
	aheadBytes = 48000 * frameBytes // about a second
	blockBytes = 2048 * frameBytes

	// A Read waits decoderGrace for the decoder before a gap begins. That is enough for bytes
	// that are local, and far less than a player holds in reserve.
	decoderGrace = 30 * time.Millisecond

	// silenceBytes is the most silence that one Read gives, so that the gap can end at the next.
	silenceBytes = 512 * frameBytes

	// retryEvery is how often a track that cannot reach its host tries again.
	retryEvery = time.Second
)

// A patientFile waits out the errors of a download that may pass, until ctx ends. A codec
// that met one could not go on afterwards.
type patientFile struct {
	ctx  context.Context
	file io.ReaderAt
}

func (f patientFile) ReadAt(p []byte, offset int64) (int, error) {
	for {
		n, err := f.file.ReadAt(p, offset)
		if !download.MayPass(err) || !workers.Sleep(f.ctx, retryEvery, nil) {
			return n, err
		}
	}
}

// A watchedFile remembers how a read failed. Codecs hide that behind a complaint about the format.
type watchedFile struct {
	file io.ReaderAt
	err  error
}

func (f *watchedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		f.err = err
	}
	return n, err
}

// A decodeAhead holds the sound that follows a stream's position.
type decodeAhead struct {
	stream *Stream
	ctx    context.Context // ends when the track is released
	moved  workers.Signal  // the decoder has added a block, or stopped

	mu       sync.Mutex // guards the fields below; never held while decoding
	start    int64      // the position of decoded[0]
	decoded  []byte
	reader   *pcmReader         // nil before the first read
	abandon  context.CancelFunc // ends the reader's context
	decoding bool               // a goroutine is using the reader
	inGap    bool
}

// read gives sound from a position, or none if that has not arrived.
func (d *decodeAhead) read(p []byte, at int64) int {
	moved := d.moved.Next()
	n, wasInGap := d.take(p, at)
	if n == 0 && !wasInGap {
		workers.Sleep(context.Background(), decoderGrace, moved)
		n, _ = d.take(p, at)
	}
	return n
}

// take copies what is ready, and sees to it that more is decoded.
func (d *decodeAhead) take(p []byte, at int64) (n int, wasInGap bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if at != d.start {
		if d.inGap && d.decoding { // the reader may wait for long, and the new position may be local
			d.abandon()
			d.reader, d.decoding = nil, false
		}
		d.start, d.decoded, d.inGap = at, nil, false
	}
	if d.reader == nil {
		d.reader = &pcmReader{open: d.stream.reader.open}
		d.reader.ctx, d.abandon = context.WithCancel(d.ctx)
	}
	n, wasInGap = copy(p, d.decoded), d.inGap
	d.start, d.decoded, d.inGap = at+int64(n), d.decoded[n:], n == 0
	if _, size := d.nextBlock(); size > 0 && !d.decoding {
		d.decoding = true
		go d.decode(d.reader)
	}
	return n, wasInGap
}

// nextBlock returns what to decode next. Its size is zero if nothing is needed. The lock is held.
func (d *decodeAhead) nextBlock() (at, size int64) {
	at = d.start + int64(len(d.decoded))
	size = blockBytes - at%frameBytes
	if !d.stream.loop {
		size = min(size, d.stream.length-at)
	}
	if len(d.decoded) >= aheadBytes || d.stream.Err() != nil {
		size = 0
	}
	return at, size
}

// decode runs until enough is ready, so a stream that nobody reads has no goroutine.
func (d *decodeAhead) decode(r *pcmReader) {
	buf := make([]byte, blockBytes)
	d.mu.Lock()
	defer d.mu.Unlock()
	for at, size := d.nextBlock(); size > 0 && d.reader == r; at, size = d.nextBlock() {
		d.mu.Unlock()
		err := r.decode(buf[:size], at)
		pace.Yield()
		d.mu.Lock()
		switch now, _ := d.nextBlock(); {
		case d.reader != r: // it has been abandoned
		case err != nil:
			d.stream.fail(err)
		case now == at: // unless a Seek came meanwhile
			d.decoded = append(d.decoded, buf[:size]...)
		}
		d.moved.Fire()
	}
	d.decoding = d.decoding && d.reader != r
}
