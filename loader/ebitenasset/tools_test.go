//go:build !js

package ebitenasset_test

import (
	"bytes"
	"cmp"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
	"github.com/satchel/satchel/loader"
	"github.com/satchel/satchel/loader/ebitenasset"
	"github.com/satchel/satchel/loader/loadertest"
)

// The folder of these files lies beside the corpus, and is no part of the repository.
func TestSoundsFromOtherToolsHaveTheirLengthAndLoudness(t *testing.T) {
	for name, seconds := range map[string]int{"24-bit-in-4-bytes.wav": 2, "ape-cover.mp3": 2, "chained.ogg": 5} {
		file, err := os.ReadFile(filepath.Join(testenv.Corpus(t), "..", "cases", name))
		if err != nil {
			t.Skip(err)
		}
		pcm := bothWays(t, name, file, 44100)
		if peak := difference(pcm, make([]byte, 8*44100*seconds)); peak < 0.08 || peak > 0.1 {
			t.Errorf("%s has %d frames and a peak of %.3f, want %d s and 0.09", name, len(pcm)/8, peak, seconds)
		}
	}
}

func TestAJPEGThatPackageJPEGRefusesLoads(t *testing.T) {
	pixels := func(name string) []byte {
		file := must(os.ReadFile("../../internal/format/media/testdata/" + name))
		return readBack(t, must(decodeInWindow(t, file, ebitenasset.Image))).Pix
	}
	if !bytes.Equal(pixels("420-progressive-rows.jpg"), pixels("420.jpg")) {
		t.Error("its restart markers changed its pixels")
	}
}

func TestSamplesOf24BitsInFourBytesLoadFromEitherEnd(t *testing.T) {
	const rate, frames = 8000, 20_000        // silence fills the first block that is looked at
	for _, step := range []int32{255, 256} { // the second was recorded with 16 bits
		value := func(frame int) int32 { return int32(max(frame-17_000, 0)) * 7 * step * int32(1-frame%2*2) }
		for name, store := range map[string]func(int32) int32{
			"at the top":     func(v int32) int32 { return v << 8 },
			"under the sign": func(v int32) int32 { return v },
			"under zeros":    func(v int32) int32 { return v & 0xffffff },
		} {
			file := wavFile{Rate: rate, Frames: frames, Bits: 32, Sample: func(frame, _ int) float64 { return float64(store(value(frame))) / (1 << 31) }}.encode()
			pcm := bothWays(t, "a.wav", patched(file, 34, "\x18"), rate)
			if got, want := sampleAt(pcm, 2*(frames-1)), float64(value(frames-1))/(1<<23); len(pcm) != 8*frames || got != want {
				t.Errorf("%s: %d frames that end in %v, want %v", name, len(pcm)/8, got, want)
			}
		}
	}
}

// apeCover is a tag whose picture has what look like the headers of MP3 blocks.
func apeCover() []byte {
	return []byte("APETAGEX\xd0\x07\x00\x00Cover Art (Front)\x00\xff\xfb\x00\x00\xff\xfb\x90\x00" + sample.Noise(1, 100_000) + "APETAGEX")
}

func TestTagsAroundASoundChangeNothing(t *testing.T) {
	id3v1 := append([]byte("TAG"), make([]byte, 125)...)
	for name, plain := range (files{"a.mp3": fixture("loop-lame.mp3"), "unstated.mp3": fixture("loop-lame.mp3")[417:], "a.ogg": fixture("tone.ogg")}) {
		want := bothWays(t, name, plain, 44100)
		tagged := files{"APE": slices.Concat(plain, apeCover(), id3v1), "Lyrics3": slices.Concat(plain, []byte("LYRICSBEGIN\xff\xfb\x04\x00LYRICS200"), id3v1)}
		if name == "a.ogg" {
			tagged["an empty page"] = slices.Concat(plain, oggPage(plain, 4, 0, nil))
		} else {
			tagged["zeros first"] = slices.Concat(make([]byte, 1000), plain)
		}
		for tag, file := range tagged {
			if !bytes.Equal(bothWays(t, name, file, 44100), want) {
				t.Errorf("%s with %s sounds different", name, tag)
			}
		}
	}
}

func TestJoinedMP3sPlayInFull(t *testing.T) {
	one := fixture("loop-lame.mp3")
	file := slices.Concat(one, id3(3, "\x00TITLE\x00\xff\xfb\x00\x00"), one)
	if frames := len(bothWays(t, "a.mp3", file, 44100)) / 8; frames < 2*11026 || frames > 2*11026+5*1152 {
		t.Errorf("it has %d frames, want twice 11,026 and the encoder's padding", frames)
	}
	sample.WantError(t, check("a.mp3", slices.Concat(one, fixture("loop-ffmpeg.mp3"))), "sample rate changes: export it")
}

// oggPage returns a page of the same link as file, with the lacing of whole packets.
func oggPage(file []byte, flags byte, sequence uint32, packets [][]byte) []byte {
	var lacing []byte
	for _, p := range packets {
		lacing = append(append(lacing, bytes.Repeat([]byte{255}, len(p)/255)...), byte(len(p)%255))
	}
	header := slices.Concat([]byte{'O', 'g', 'g', 'S', 0, flags}, make([]byte, 8), file[14:18], le.AppendUint32(nil, sequence), make([]byte, 4))
	return withChecksum(slices.Concat(header, []byte{byte(len(lacing))}, lacing, slices.Concat(packets...)))
}

func withChecksum(page []byte) []byte {
	var sum uint32
	clear(page[22:26])
	for _, b := range page {
		sum ^= uint32(b) << 24
		for range 8 {
			sum = sum<<1 ^ sum>>31*0x04c11db7
		}
	}
	le.PutUint32(page[22:], sum)
	return page
}

func oggPages(file []byte) (pages [][]byte) {
	for file = bytes.Clone(file); len(file) > 0; {
		size := 27 + int(file[26])
		for _, n := range file[27:size] {
			size += int(n)
		}
		pages, file = append(pages, file[:size]), file[size:]
	}
	return pages
}

func withSerial(file []byte, serial uint32) []byte {
	pages := oggPages(file)
	for _, page := range pages {
		le.PutUint32(page[14:], serial)
		withChecksum(page)
	}
	return slices.Concat(pages...)
}

func withComments(file []byte, comments ...string) []byte {
	packet := le.AppendUint32([]byte("\x03vorbis\x00\x00\x00\x00"), uint32(len(comments)))
	for _, c := range comments {
		packet = append(le.AppendUint32(packet, uint32(len(c))), c...)
	}
	pages := oggPages(file)
	const setupStart = "\x05vorbis"
	_, setup, _ := bytes.Cut(pages[1], []byte(setupStart))
	pages[1] = oggPage(file, 0, 1, [][]byte{append(packet, 1), append([]byte(setupStart), setup...)})
	return slices.Concat(pages...)
}

func TestAChainedOggPlaysEveryLink(t *testing.T) {
	const rate = 22050
	link := fixture("tone.ogg")
	once := bothWays(t, "a.ogg", link, rate)
	for name, file := range (files{"own numbers": slices.Concat(link, withSerial(link, 71), withSerial(link, 72)), "one number": slices.Concat(link, link, link)}) {
		if !bytes.Equal(bothWays(t, "a.ogg", file, rate), bytes.Repeat(once, 3)) {
			t.Errorf("%s: it is not the link three times", name)
		}
		s := must(decode(t, file, ebitenasset.Music)).Stream(rate)
		for _, at := range []int{2*len(once) + 800, len(once) - 800} {
			must(s.Seek(int64(at), io.SeekStart))
			if got := must(io.ReadAll(s)); difference(got, bytes.Repeat(once, 3)[at:]) > 1e-6 {
				t.Errorf("%s: it differs after a seek to %d", name, at)
			}
		}
	}
	sample.WantError(t, check("a.ogg", slices.Concat(link, fixture("surround.ogg"))), "sample rate changes: export it")
	sample.WantError(t, check("a.ogg", slices.Concat(oggPages(link)[0], link)), "a second track")
}

func TestAChainedOggStreamsInFullOrIsNamed(t *testing.T) {
	link, tag := fixture("tone.ogg"), []byte(sample.Noise(1, 1<<20))
	_, l := publishMusic(t, slices.Concat(link, tag, withSerial(link, 71)))
	if d := must(loader.Load(l.NewScope(), "music", ebitenasset.Music, loader.Stream).Wait(t.Context())).Duration(); d != time.Second {
		t.Errorf("it lasts %v", d)
	}
	sample.WantError(t, check("a.ogg", slices.Concat(link, tag, link)), "share a serial number")
}

func TestAStreamedOggOfOneLinkIsNotSearchedForMore(t *testing.T) {
	pages := oggPages(fixture("tone.ogg"))
	origin, l := publishMusic(t, slices.Concat(slices.Concat(pages...), []byte(sample.Noise(1, 6<<20)), pages[len(pages)-1]))
	must(loader.Load(l.NewScope(), "music", ebitenasset.Music, loader.Stream).Wait(t.Context()))
	if sent := origin.BodyBytes(loadertest.AnyPath); sent > 4<<20 {
		t.Errorf("%d bytes were downloaded", sent)
	}
}

func TestTheBuildFindsDamageThatNoHeaderShows(t *testing.T) {
	ogg := fixture("tone.ogg")
	for name, file := range (files{
		"flipped.ogg": patched(ogg, len(ogg)-20, "damage"), "cut.ogg": ogg[:len(ogg)-20], "cut.mp3": fixture("loop-lame.mp3")[:2000],
		"cut.webp": fixture("lossy.webp")[:60], "hollow.ttf": []byte("true, but no font"),
	}) {
		if err := check(name, file); err == nil || !strings.Contains(err.Error(), "export it again") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// id3 returns a tag of TXXX frames, each of fewer than 128 bytes.
func id3(version byte, texts ...string) []byte {
	var frames []byte
	for _, text := range texts {
		frames = append(append(be.AppendUint32(append(frames, "TXXX"...), uint32(len(text))), 0, 0), text...)
	}
	return append([]byte{'I', 'D', '3', version, 0, 0, 0, 0, byte(len(frames) >> 7), byte(len(frames) & 127)}, frames...)
}

// wantLoop checks that a stream is the sound as far as end, and then the part from start.
func wantLoop(t *testing.T, name string, s *ebitenasset.Stream, once []byte, start, end int) {
	t.Helper()
	part := once[8*start : 8*cmp.Or(end, len(once)/8)]
	want := slices.Concat(once[:8*start], part, part, part)
	if worst := difference(must(io.ReadAll(io.LimitReader(s, int64(len(want))))), want); worst > 1e-4 {
		t.Errorf("%s is off by %.4f: %v", name, worst, s.Err())
	}
}

func TestMusicFollowsItsLoopPoints(t *testing.T) {
	ogg := func(comments ...string) []byte { return withComments(fixture("tone.ogg"), comments...) }
	mp3 := func(tag []byte) []byte { return append(tag, fixture("loop-lame.mp3")...) }
	wav := func(before, after []byte) []byte {
		return wavFile{Rate: 22050, Frames: 9001, Bits: 8, Before: before, After: after, Sample: func(frame, _ int) float64 { return 0.9 * math.Sin(float64(frame)) }}.encode()
	}
	sampler := chunk("smpl", patched(patched(make([]byte, 60), 28, "\x01"), 44, "\xe8\x03\x00\x00\x87\x13")) // 1000 to 4999
	utf16 := func(text string) string { return "\xff\xfe" + strings.Join(strings.Split(text, ""), "\x00") + "\x00" }
	for name, c := range map[string]struct {
		file       []byte
		start, end int
		warning    string
	}{
		"length.ogg":   {ogg("TITLE=a", "LOOPSTART=1000", "LOOPLENGTH=4000"), 1000, 5000, ""},
		"end.ogg":      {ogg("Loop_End = 5000 ", "loop-start=1000"), 1000, 5000, ""},
		"times.ogg":    {ogg("LOOP_START=0.1", "LOOP_END=00:00:00.400"), 2205, 8820, ""},
		"comment.ogg":  {ogg("COMMENT=LOOPSTART=1000", "LOOPS=no", "LOOPLENGTH=0"), 1000, 0, ""},
		"long.ogg":     {ogg("LOOPSTART=1000", "LOOPLENGTH=99999"), 1000, 0, ""},
		"beyond.ogg":   {ogg("LOOPSTART=99999"), 0, 0, "starts at sample 99999 and ends at 11025"},
		"words.ogg":    {ogg("LOOPSTART=1,000"), 0, 0, `"LOOPSTART=1,000" is ignored`},
		"ffmpeg.mp3":   {mp3(id3(4, "\x03LOOPSTART\x001000\x00", "\x03LOOPLENGTH\x004000\x00")), 1000, 5000, ""},
		"windows.mp3":  {mp3(id3(3, "\x01"+utf16("LOOP_END")+"\x00\x00"+utf16("5000"))), 0, 5000, ""},
		"after.wav":    {wav(nil, sampler), 1000, 5000, ""},
		"before.wav":   {wav(sampler, nil), 1000, 5000, ""},
		"unpadded.wav": {wav(chunk("note", []byte("a"))[:9], sampler), 1000, 5000, ""},
		"tags.wav":     {wav(nil, chunk("id3 ", id3(3, "\x00LOOPSTART\x001000"))), 1000, 0, ""},
		"one-shot.wav": {wav(nil, chunk("smpl", make([]byte, 36))), 0, 0, ""},
	} {
		rate := 22050
		if strings.HasSuffix(name, ".mp3") {
			rate = 44100
		}
		if err := check(name, c.file); (err != nil) != (c.warning != "") || err != nil && !strings.Contains(err.Error(), c.warning) {
			t.Errorf("%s: the build says %v, want %q", name, err, c.warning)
		}
		track := must(decode(t, c.file, ebitenasset.Music))
		once := must(io.ReadAll(track.Stream(rate)))
		if len(once) < 8*9001 {
			t.Fatalf("%s: played once, it ends with its loop", name)
		}
		wantLoop(t, name, track.Loop(rate, 0), once, c.start, c.end)
	}
}

func TestAGameGivesALoopItsOwnStartAndEnd(t *testing.T) {
	const rate, tenth = 22050, time.Second / 10
	track := must(decode(t, withComments(fixture("tone.ogg"), "LOOPSTART=1000", "LOOPEND=5000"), ebitenasset.Music))
	once := must(io.ReadAll(track.Stream(rate)))
	wantLoop(t, "both", track.LoopBetween(rate, tenth, 3*tenth), once, 2205, 6615)
	wantLoop(t, "neither", track.LoopBetween(rate, 0, 0), once, 0, 0)
	wantLoop(t, "an end beyond the track", track.LoopBetween(rate, tenth, time.Hour), once, 2205, 0)
	wantLoop(t, "a start after the end", track.LoopBetween(rate, 3*tenth, tenth), once, 0, 2205)
	wantLoop(t, "an intro", track.Loop(rate, tenth), once, 2205, 0)
}
