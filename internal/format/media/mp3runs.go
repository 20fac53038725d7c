package media

import (
	"bufio"
	"cmp"
	"errors"
	"io"
)

// Taggers put APE, Lyrics3 and ID3 tags after an MP3's blocks, and joined files have them in between.
// A picture in one holds bytes that look like a block's header. So the decoder gets only runs
// of blocks that follow one another, and no kind of tag needs to be known.

const (
	// minRun is how many blocks in a row cannot be chance.
	minRun = 3

	maxBlockBytes = 1441
)

// surveyMP3 finds the runs, unless the file is arriving and the length that it states will do.
func surveyMP3(file io.ReaderAt, h Sound, arriving bool) (Sound, error) {
	if h.statedEnd > 0 && h.statedEnd+maxBlockBytes < h.end {
		isJoined, err := startsAnotherMP3(file, span{h.statedEnd, h.end})
		if err != nil {
			return h, err
		} else if isJoined {
			h.Frames = -1 // the first file states only its own length
		}
	}
	if h.sequential = arriving && h.Frames >= 0; h.sequential {
		return h, nil
	}
	blocks := newBlockFinder(file, span{h.Offset, h.end})
	for {
		start := blocks.at
		for size, rate := blocks.peek(0); rate == h.SampleRate; size, rate = blocks.peek(0) {
			blocks.skip(size)
		}
		h.runs = append(h.runs, span{start, blocks.at})
		switch _, rate, err := blocks.findRun(); {
		case rate == 0:
			return h, err
		case rate != h.SampleRate:
			return h, unsupported("an MP3 whose sample rate changes", mp3RateAdvice)
		}
	}
}

// startsAnotherMP3 reports whether blocks come soon in a span, not counting ID3 tags.
func startsAnotherMP3(file io.ReaderAt, in span) (bool, error) {
	const id3v1Bytes = 128
	start, err := bytesAt(file, in.start, 3)
	if string(start) == "TAG" {
		in.start += id3v1Bytes
	}
	at, tagErr := skipID3(file, in.start)
	_, rate, runErr := newBlockFinder(file, span{at, min(at+maxMP3Junk, in.end)}).findRun()
	return rate != 0, cmp.Or(err, tagErr, runErr)
}

// A blockFinder moves through an MP3.
type blockFinder struct {
	r   *bufio.Reader
	at  int64
	err error // the first that is not the end of the file
}

func newBlockFinder(file io.ReaderAt, in span) *blockFinder {
	return &blockFinder{r: bufio.NewReaderSize(io.NewSectionReader(file, in.start, max(in.end-in.start, 0)), 32<<10), at: in.start}
}

func (f *blockFinder) ok(err error) bool {
	if !errors.Is(err, io.EOF) {
		f.err = cmp.Or(f.err, err)
	}
	return err == nil && f.err == nil
}

func (f *blockFinder) skip(n int) bool {
	n, err := f.r.Discard(n)
	f.at += int64(n)
	return f.ok(err)
}

// peek returns the size and the sample rate of a block that starts that far ahead, or zeros.
func (f *blockFinder) peek(ahead int) (size, rate int) {
	b, err := f.r.Peek(ahead + 4)
	if !f.ok(err) {
		return 0, 0
	}
	if b = b[ahead:]; !isMPEGHeader(b) || b[1]>>1&3 != layer3 || b[1]>>3&3 == mpeg25 || b[2]>>4 == 0 {
		return 0, 0
	}
	rate, padding := mpeg1Rates[b[2]>>2&3], int(b[2]>>1&1)
	if b[1]>>3&3 == mpeg2 {
		return 144_000*mpeg2Kilobits[b[2]>>4]/rate + padding, rate / 2
	}
	return 144_000*mpeg1Kilobits[b[2]>>4]/rate + padding, rate
}

// findRun moves to the next run. Its rate is zero if there is none.
func (f *blockFinder) findRun() (at int64, rate int, err error) {
	for {
		ahead, rate := f.peek(0)
		for blocks := 1; rate != 0; blocks++ {
			if blocks == minRun {
				return f.at, rate, nil
			}
			size, next := f.peek(ahead)
			if ahead += size; next != rate {
				break
			}
		}
		if !f.skip(1) {
			return 0, 0, f.err
		}
	}
}
