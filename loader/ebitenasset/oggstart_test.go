//go:build !js

package ebitenasset_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/jfreymuth/vorbis"

	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/ebitenasset"
	"github.com/satchel/satchel/loader/loadertest"
)

// repaged returns a file whose sound is on one page with it on several. The first has that many
// segments and each other has rest, so a packet may span pages. Its first frame is numbered start.
func repaged(t *testing.T, file []byte, first, rest int, start int64) []byte {
	pages := oggPages(file)
	sound := pages[2]
	lacing, body := sound[27:][:sound[26]], sound[27+int(sound[26]):]
	out := slices.Concat(pages[:2]...)

	var decoder vorbis.Decoder
	setup := bytes.Index(pages[1], []byte("\x05vorbis"))
	sample.Must(t, errors.Join(decoder.ReadHeader(pages[0][28:]), decoder.ReadHeader(pages[1][setup:])))
	var packet []byte
	for n, sequence, position := first, uint32(2), start; len(lacing) > 0; n, sequence = rest, sequence+1 {
		n = min(n, len(lacing))
		page, granule := slices.Concat(sound[:26], []byte{byte(n)}, lacing[:n]), int64(-1)
		page[5] = byte(min(len(packet), 1)) // whether it continues one
		for _, size := range lacing[:n] {
			page, packet, body = append(page, body[:size]...), append(packet, body[:size]...), body[size:]
			if size < 255 {
				position += int64(len(must(decoder.Decode(packet))) / decoder.Channels())
				packet, granule = nil, position
			}
		}
		if lacing = lacing[n:]; len(lacing) == 0 {
			page[5], granule = page[5]|4, start+int64(le.Uint64(sound[6:]))
		}
		le.PutUint64(page[6:], uint64(granule))
		le.PutUint32(page[18:], sequence)
		out = append(out, withChecksum(page)...)
	}
	return out
}

func TestAnOggPlaysFromItsFirstFrameOrFromFrameZero(t *testing.T) {
	testenv.Slow(t)
	for name, rate := range map[string]int{"tone.ogg": 22050, "surround.ogg": 8000} {
		plain := withComments(fixture(name), "LOOPSTART=100", "LOOPEND=1500")
		whole := bothWays(t, name, plain, rate)
		for _, c := range []struct {
			first, rest int
			start       int64
		}{
			{8, 5, 0}, {1, 1, 0},
			{8, 5, 441_000}, {2, 5, 441_000}, {8, 5, 128}, // a part of a longer sound
			{8, 5, -301}, {2, 5, -51}, {2, 3, -2500}, // cut within a packet, or some pages on
		} {
			t.Run(fmt.Sprint(name, c), func(t *testing.T) {
				file, want := repaged(t, plain, c.first, c.rest, c.start), whole[8*max(-c.start, 0):]
				sample.Must(t, check(name, file))
				if got := bothWays(t, name, file, rate); !bytes.Equal(got, want) {
					t.Fatalf("it gives %d frames that are not the %d wanted", len(got)/8, len(want)/8)
				}
				track := must(decode(t, slices.Concat(file, withSerial(file, 71)), ebitenasset.Music))
				s, twice := track.Stream(rate), bytes.Repeat(want, 2)
				for at := len(twice) - 8; at >= 0; at -= 8 * 499 {
					must(s.Seek(int64(at), io.SeekStart))
					if got := must(io.ReadAll(io.LimitReader(s, 8000))); !bytes.Equal(got, twice[at:min(at+8000, len(twice))]) {
						t.Fatalf("chained, it differs after a seek to frame %d: %v", at/8, s.Err())
					}
				}
				wantLoop(t, "its loop", track.Loop(rate, 0), want, 100, 1500)
			})
		}
	}
}

func TestAnOggOfOnePageMayStartLate(t *testing.T) {
	want := bothWays(t, "a.ogg", fixture("tone.ogg"), 22050)
	got := bothWays(t, "a.ogg", repaged(t, fixture("tone.ogg"), 255, 0, 441_000), 22050)
	if padding := len(got) - len(want); !bytes.HasPrefix(got, want) || padding > 8*1024 { // one position cannot give both ends
		t.Errorf("it gives %d frames, want %d and the rest of the last packet", len(got)/8, len(want)/8)
	}
}

func TestAStreamedOggThatStartsLateIsNotReadToItsEnd(t *testing.T) {
	want := bothWays(t, "a.ogg", fixture("tone.ogg"), 22050)
	file := repaged(t, fixture("tone.ogg"), 8, 5, 441_000)
	pages := oggPages(file)
	origin, l := publishMusic(t, slices.Concat(file, []byte(sample.Noise(1, 6<<20)), pages[len(pages)-1]))
	s := must(loader.Load(l.NewScope(), "music", ebitenasset.Music, loader.Stream).Wait(t.Context())).Stream(22050)
	if got := listen(t, s, 2*len(want), keepListening); !bytes.Equal(got, want) {
		t.Errorf("it gives %d frames that are not the %d wanted", len(got)/8, len(want)/8)
	}
	if sent := origin.BodyBytes(loadertest.AnyPath); sent >= 6<<20 {
		t.Errorf("%d bytes were downloaded", sent)
	}
}
