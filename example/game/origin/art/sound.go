package art

import (
	"encoding/binary"
	"math"
)

const sampleRate = 22050

type samples []float64

func silence(seconds float64) samples { return make(samples, int(seconds*sampleRate)) }

// pluck adds a note, given in semitones from middle C. What rings past the end wraps
// round to the start, so that a tune loops without a seam.
func (s samples) pluck(at float64, note int, volume, ring float64) {
	pitch := 261.63 * math.Pow(2, float64(note)/12)
	for i := range int(ring * sampleRate) {
		t := float64(i) / sampleRate
		angle, left := 2*math.Pi*pitch*t, 1-t/ring
		s[(int(at*sampleRate)+i)%len(s)] += volume * min(t*200, 1) * left * left * left * (math.Sin(angle) + 0.3*left*math.Sin(2*angle))
	}
}

// wav returns the samples as a file of 16-bit mono.
func (s samples) wav() []byte {
	le := binary.LittleEndian
	file := le.AppendUint32([]byte("RIFF"), uint32(36+2*len(s)))
	file = append(file, "WAVEfmt \x10\x00\x00\x00\x01\x00\x01\x00"...)
	file = le.AppendUint32(le.AppendUint32(file, sampleRate), 2*sampleRate)
	file = le.AppendUint32(append(file, "\x02\x00\x10\x00data"...), uint32(2*len(s)))
	for _, v := range s {
		file = le.AppendUint16(file, uint16(int16(math.Tanh(v)*math.MaxInt16)))
	}
	return file
}

// Chime returns the sound of catching a letter, as a WAV file.
func Chime() []byte {
	s := silence(0.4)
	s.pluck(0, 19, 0.3, 0.25)
	s.pluck(0.07, 24, 0.3, 0.32)
	return s.wav()
}

// Thunder returns the sound of meeting a storm, as a WAV file.
func Thunder() []byte {
	s := silence(0.5)
	for i, note := range []int{-17, -22, -18, -23, -24} {
		s.pluck(0.03*float64(i), note, 0.3, 0.36)
	}
	return s.wav()
}

// Tune returns broken chords as a WAV file: four bars in each key, given in semitones from C.
func Tune(keys ...int) []byte {
	const beat = 0.22
	chords := [][4]int{{0, 4, 7, 12}, {-3, 0, 4, 9}, {-7, 0, 5, 9}, {-5, 2, 7, 11}}
	s := silence(32 * beat * float64(len(keys)))
	for bar := range len(chords) * len(keys) {
		start, key, chord := float64(8*bar)*beat, keys[bar/len(chords)], chords[bar%len(chords)]
		s.pluck(start, key+chord[0]-12, 0.2, 2)
		for step, voice := range []int{0, 1, 2, 3, 2, 3, 1, 2} {
			s.pluck(start+float64(step)*beat, key+chord[voice], 0.11, 0.9)
		}
	}
	return s.wav()
}
