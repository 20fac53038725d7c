package media

import (
	"errors"
	"fmt"
	"io"
)

const oggAdvice = "export it as Ogg Vorbis, as with ffmpeg -i IN -vn -c:a libvorbis OUT.ogg"

// otherOggStreams are known by the start of their first packet.
var otherOggStreams = []signature{
	{0, "OpusHead", "Opus"},
	{0, "\x7fFLAC", "FLAC"},
	{0, "Speex", "Speex"},
	{0, "\x80theora", "a video or a cover picture"},
	{0, "fishead", "a Skeleton track"},
}

// readOgg reads the first packet of an Ogg file that begins at start.
func readOgg(file io.ReaderAt, start, size int64) (Sound, error) {
	page, err := bytesAt(file, start, pageHeader+255+signatureBytes)
	if err != nil {
		return Sound{}, err
	}
	packet := page[pageHeader+int(page[pageHeader-1]):]
	if other := identify(packet, otherOggStreams); other != "" {
		return Sound{}, unsupported(other+" in an Ogg file", oggAdvice)
	}
	if string(packet[:7]) != "\x01vorbis" {
		return Sound{}, errors.New("the Ogg file does not hold Vorbis: " + soundAdvice)
	}
	layouts := [...]string{1: "C", 2: "LR", 3: "LCR", 4: "LRlr", 5: "LCRlr", 6: "LCRlr_", 7: "LCRlrC_", 8: "LCRlrlr_"}
	channels := int(packet[11])
	if channels < 1 || channels >= len(layouts) {
		return Sound{}, unsupported(fmt.Sprintf("Ogg Vorbis of %d channels", channels), "export it in stereo")
	}
	return Sound{
		Format: Vorbis, SampleRate: int(le.Uint32(packet[12:])), Speakers: []Speaker(layouts[channels]),
		Offset: start, Size: size - start, Frames: -1,
	}, nil
}

// checkSurround reports the Vorbis for which libvorbis uses its 5.1 mode, whose headers the decoder
// refuses. It is only for a warning, because another encoder's 5.1 may play.
func checkSurround(s Sound) error {
	const channels, lowestRate, highestRate = 6, 40000, 70000
	if s.Format == Vorbis && len(s.Speakers) == channels && s.SampleRate >= lowestRate && s.SampleRate <= highestRate {
		return unsupported("Ogg Vorbis in 5.1, as most encoders write it", "export it in stereo")
	}
	return nil
}
