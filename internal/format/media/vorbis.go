package media

import (
	"io"

	"github.com/jfreymuth/vorbis"
)

// A vorbisCodec decodes one link of an Ogg file. The file numbers its frames by granule position,
// and a sound that was cut from another need not start at zero. As appendix A.2 of the Vorbis
// specification says, it plays from its first frame, but without any that come before zero.
//
// Package oggvorbis is not used because it takes nearly every file to start at zero.
type vorbisCodec struct {
	decoder        vorbis.Decoder
	start, packets packetReader // at the first packet of sound, and at the next to decode

	// These are granule positions.
	first, end int64 // of the frame that the link starts with, and after the last that is played
	position   int64 // of the frame that Read gives next
	decoded    int64 // after the frames in ready, which are the last packet's

	buffer, ready []float32
}

// A link starts with three packets: the identification, the comments and the setup.
const throughComments, throughSetup = 2, 3

func readVorbisHeaders(d *vorbis.Decoder, r *packetReader, count int) error {
	for range count {
		packet, err := r.read()
		if err == nil {
			err = d.ReadHeader(packet)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// openVorbis reads only the start and the end of a link.
func openVorbis(link *io.SectionReader) (codec, error) {
	c := &vorbisCodec{start: packetReader{file: link}}
	if err := readVorbisHeaders(&c.decoder, &c.start, throughSetup); err != nil {
		return nil, err
	}
	c.buffer = make([]float32, c.decoder.BufferSize())
	last, err := lastPage(link, span{0, link.Size()})
	if err != nil {
		return nil, err
	}
	c.end = last.granule
	if c.first, err = c.findFirst(); err != nil {
		return nil, err
	}
	c.rewind()
	return c, nil
}

// findFirst counts back from the first granule position that the file states.
func (c *vorbisCodec) findFirst() (int64, error) {
	for r, frames := c.start, int64(0); ; {
		packet, err := r.read()
		if err != nil {
			return 0, err
		}
		// A packet may be cut anywhere, and its first byte settles how many frames it gives.
		samples, err := c.decoder.DecodeInto(packet[:min(len(packet), 1)], c.buffer)
		if err != nil {
			return 0, err
		}
		frames += int64(len(samples) / c.decoder.Channels())
		if granule, stated := r.granule(); stated && r.page.last {
			return max(granule-frames, 0), nil // on the last page, the frames too many are at the end
		} else if stated {
			return granule - frames, nil
		}
	}
}

func (c *vorbisCodec) Length() int64 { return c.end - max(c.first, 0) }

func (c *vorbisCodec) rewind() {
	c.decoder.Clear()
	c.packets, c.decoded, c.position, c.ready = c.start, c.first, max(c.first, 0), nil
}

// SetPosition jumps to the last page that ends no later than the frame and whose last packet is whole.
func (c *vorbisCodec) SetPosition(frame int64) error {
	c.rewind()
	c.position += frame
	var from int64
	for at := c.start.next; ; {
		p, err := pageAt(c.start.file, at)
		if err != nil {
			return err
		}
		if p.size == 0 || p.granule > c.position {
			break
		}
		if p.granule > 0 && (p.packets() > 1 || p.packets() == 1 && !p.continued) {
			from, c.decoded = at, p.granule
		}
		at += p.size
	}
	if from == 0 {
		return nil
	}
	for c.packets = (packetReader{file: c.start.file, next: from}); ; {
		packet, err := c.packets.read()
		if err != nil {
			return err
		}
		if _, stated := c.packets.granule(); stated {
			_, err = c.decoder.DecodeInto(packet, c.buffer) // it gives nothing, but the next overlaps it
			return err
		}
	}
}

func (c *vorbisCodec) Read(samples []float32) (int, error) {
	channels := c.decoder.Channels()
	for c.decoded <= c.position {
		packet, err := c.packets.read()
		if err == nil {
			c.ready, err = c.decoder.DecodeInto(packet, c.buffer)
		}
		if err != nil {
			return 0, err
		}
		c.decoded += int64(len(c.ready) / channels)
	}
	n := copy(samples, c.ready[len(c.ready)-int(c.decoded-c.position)*channels:])
	for i, sample := range samples[:n] {
		samples[i] = clamp(sample)
	}
	c.position += int64(n / channels)
	return n, nil
}
