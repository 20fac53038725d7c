package loader

import (
	"context"
	"io"

	"github.com/satchel/satchel/internal/client/handles"
)

// A Source is the verified content that a decoder reads. It is valid until the worker
// phase returns.
//
// Each read is also where the decoder gives way to the game and to more urgent jobs, and
// where it learns, by an error, that its value is no longer wanted. So a decoder that
// reads as it goes is kinder than one that reads everything first.
type Source struct {
	src     *handles.Source
	section *io.SectionReader
}

func newSource(src *handles.Source) *Source {
	s := &Source{src: src}
	if src.File != nil {
		s.section = io.NewSectionReader(src.File, 0, src.File.Size())
	}
	return s
}

// Read implements [io.Reader].
func (s *Source) Read(p []byte) (int, error) {
	if err := s.src.Checkpoint(len(p)); err != nil {
		return 0, err
	}
	return s.section.Read(p)
}

// ReadAt implements [io.ReaderAt].
func (s *Source) ReadAt(p []byte, offset int64) (int, error) {
	if err := s.src.Checkpoint(len(p)); err != nil {
		return 0, err
	}
	return s.section.ReadAt(p, offset)
}

// Seek implements [io.Seeker].
func (s *Source) Seek(offset int64, whence int) (int64, error) { return s.section.Seek(offset, whence) }

// Size returns the content's length in bytes.
func (s *Source) Size() int64 { return s.section.Size() }

// Bytes returns the whole content, in a slice that the caller owns.
func (s *Source) Bytes() ([]byte, error) { return s.src.File.Bytes() }

// Yield gives way as a read does, for a decoder that computes for long without reading.
func (s *Source) Yield() error { return s.src.Checkpoint(1 << 20) }

// Concept returns the name that was loaded, against which a decoder resolves relative
// references. Calling it stops concepts with equal content from sharing the value.
func (s *Source) Concept() string { return s.src.Concept() }

// Context returns a context that ends when the value is no longer wanted.
func (s *Source) Context() context.Context { return s.src.Context() }

// Scope returns a scope that the value owns, through which the decoder loads other
// concepts, with [Load] or [Scope.FS]. It may Wait for their handles, and takes up no
// worker meanwhile. The value is ready only when they all are, fails with any that the
// decoder did not wait for, and is decoded again if one of them changes.
func (s *Source) Scope() *Scope { return &Scope{s.src.Owner().(*Loader), s.src.Scope()} }

// Retain keeps the content open, and safe from eviction, until the value is released,
// and returns a reader of it that is safe for concurrent use. It is for values that
// stream, such as music.
func (s *Source) Retain() io.ReaderAt {
	s.src.Retain()
	return s.src.File
}
