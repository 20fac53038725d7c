package download

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/base/pace"
	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/transport"
)

var buffers = sync.Pool{New: func() any { return new([pace.Slice]byte) }}

// A store writes whole pages quickest. So when a long file comes in large reads, what
// follows the last whole page waits for the next read.
const (
	page      = 4 << 10
	longFile  = 8 << 20
	largeRead = 64 << 10
)

// copyToDraft copies a stream into a draft. It writes whatever has arrived at once, so that a
// killed process loses less than a page of what it had read.
func (d *objectFetch) copyToDraft(draft cache.Draft, stream *transport.Stream, verified bool, size int64) error {
	buf := buffers.Get().(*[pace.Slice]byte)
	defer buffers.Put(buf)
	for restarted, waiting := stream.Offset() == 0, 0; ; {
		if restarted {
			if err := restart(draft, stream, verified); err != nil {
				return err
			}
		}
		d.report(draft.Size(), stream.Size())
		n, readErr := stream.Read(buf[waiting:])
		n += waiting
		end := draft.Size() + int64(n)
		if err := d.checkLength(draft, end, size, stream.Size()); err != nil {
			return err
		}
		if err := d.space.Grow(d.ctx, max(stream.Size(), end)); err != nil {
			return err
		}
		waiting = 0
		if readErr == nil && n >= largeRead && end > longFile {
			waiting = int(end % page)
		}
		if err := d.write(draft, buf[:n-waiting]); err != nil {
			return err
		}
		copy(buf[:], buf[n-waiting:n])
		restarted = errors.Is(readErr, transport.ErrRestarted)
		switch {
		case readErr == io.EOF: //nolint:errorlint // a wrapped EOF is a broken connection, not the end
			return nil
		case readErr != nil && !restarted:
			return readErr
		}
	}
}

// restart makes a draft ready for byte 0.
func restart(draft cache.Draft, stream *transport.Stream, verified bool) error {
	note := stream.ResumeToken()
	if verified {
		note = draft.Note()
	}
	if draft.Size() == 0 && note == draft.Note() {
		return nil
	}
	return draft.Reset(note)
}

// checkLength stops a file that has grown to end. Either of its sizes may be -1.
func (d *objectFetch) checkLength(draft cache.Draft, end, inIndex, onHost int64) error {
	switch {
	case inIndex >= 0 && end > inIndex: // the transport takes a size of 0 for none
		return fmt.Errorf("%w: it has more than the %d bytes that the index says", transport.ErrMismatch, inIndex)
	case inIndex < 0 && onHost < 0 && end > d.maxUnsized:
		return errors.Join(fmt.Errorf(`the file goes on past %s, the limit for one of unknown length: give it a "size" in the index`,
			units.Bytes(d.maxUnsized)), draft.Reset(""))
	}
	return nil
}

func (d *objectFetch) write(draft cache.Draft, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	err := d.compute(d.ctx, d.Class(), func() error {
		_, err := draft.Write(data)
		return err
	})
	pace.Yield()
	return err
}
