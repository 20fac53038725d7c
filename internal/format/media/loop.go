package media

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/jfreymuth/vorbis"
)

// A Loop is the part of a sound that repeats, in frames. End is the first frame after it.
type Loop struct{ Start, End int64 }

// ReadLoop returns the loop that a sound of that many frames states. If it states none, or with an
// error, the loop is the whole sound.
func ReadLoop(file io.ReaderAt, h Sound, frames int64) (Loop, error) {
	loop, err := statedLoop(file, h)
	if loop.End == 0 || loop.End > frames { // an encoder may have trimmed a little
		loop.End = frames
	}
	if err == nil && loop.Start >= loop.End {
		err = fmt.Errorf("its loop starts at sample %d and ends at %d, so the whole sound would repeat: correct the loop points", loop.Start, loop.End)
	}
	if err != nil {
		return Loop{0, frames}, err
	}
	return loop, nil
}

// statedLoop returns zero for each end that the file does not state.
func statedLoop(file io.ReaderAt, h Sound) (Loop, error) {
	switch h.Format {
	case WAV:
		return wavLoop(file, h)
	case MP3:
		return id3Loop(file, 0, h.SampleRate)
	}
	var header vorbis.Decoder
	if err := readVorbisHeaders(&header, &packetReader{file: file, next: h.Offset}, throughComments); err != nil {
		return Loop{}, err
	}
	return parseLoop(header.Comments, h.SampleRate)
}

func id3Loop(file io.ReaderAt, offset int64, rate int) (Loop, error) {
	comments, err := id3Comments(file, offset)
	if err != nil {
		return Loop{}, err
	}
	return parseLoop(comments, rate)
}

// wavLoop reads the first loop of the sampler's chunk, or else the tags.
func wavLoop(file io.ReaderAt, h Sound) (loop Loop, err error) {
	const loopCount, firstStart, firstEnd, withOneLoop = 28, 44, 48, 60
	for c, readErr := range chunksOf(file, span{h.start + wavHeader, min(h.statedEnd, h.end)}) {
		switch {
		case readErr != nil:
			return Loop{}, readErr
		case c.name == "smpl" && c.length >= withOneLoop && le.Uint32(c.body[loopCount:]) > 0 && le.Uint32(c.body[firstEnd:]) > 0:
			return Loop{int64(le.Uint32(c.body[firstStart:])), int64(le.Uint32(c.body[firstEnd:])) + 1}, nil // it names the last frame
		case strings.EqualFold(c.name, "id3 "):
			loop, err = id3Loop(file, c.at, h.SampleRate)
		}
	}
	return loop, err
}

// parseLoop reads comments such as LOOPSTART=22050 and loop_end=1:02.5.
func parseLoop(comments []string, rate int) (Loop, error) {
	points := map[string]int64{}
	for _, comment := range comments {
		name, value := splitPoint(comment)
		if name == "" {
			continue
		}
		var ok bool
		if points[name], ok = parsePoint(value, rate); !ok {
			return Loop{}, fmt.Errorf("its loop point %.60q is ignored: write a number of samples, or a time such as 1:02.5", comment)
		}
	}
	loop := Loop{cmp.Or(points["start"], points["begin"]), points["end"]}
	if points["length"] > 0 {
		loop.End = loop.Start + points["length"]
	}
	return loop, nil
}

// splitPoint returns which point of a loop a comment gives, or "". Some editors can only
// write one as the value of COMMENT.
func splitPoint(comment string) (name, value string) {
	const longest = 100 // a comment may also be a whole picture
	text := strings.TrimPrefix(strings.ToLower(comment[:min(len(comment), longest)]), "comment=")
	if text, ok := strings.CutPrefix(strings.TrimSpace(text), "loop"); ok {
		name, value, _ = strings.Cut(text, "=")
		switch name = strings.Trim(name, " _-"); name {
		case "start", "begin", "end", "length":
			return name, strings.TrimSpace(value)
		}
	}
	return "", ""
}

// parsePoint reads a number of frames or, if it has a colon or a full stop, a time.
func parsePoint(text string, rate int) (frame int64, ok bool) {
	var value float64
	for part := range strings.SplitSeq(cmp.Or(text, "0"), ":") {
		number, err := strconv.ParseFloat(part, 64)
		if err != nil || strings.Trim(part, "0123456789.") != "" || number < 0 {
			return 0, false
		}
		value = 60*value + number
	}
	if strings.ContainsAny(text, ":.") {
		value *= float64(rate)
	}
	return int64(min(value+0.5, maxFrames)), true
}
