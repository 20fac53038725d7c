package transport

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
)

// gzipPeek is the most that is read ahead to tell a gzip file from a file sent in gzip.
const gzipPeek = 64 << 10

var gzipExtensions = []string{".gz", ".tgz", ".svgz"}

// encoding returns the coding that stands between the body and the file, or "".
func (s *Stream) encoding(b *body) (string, error) {
	switch encoding := strings.ToLower(strings.TrimSpace(b.resp.Header.Get("Content-Encoding"))); encoding {
	case "gzip", "x-gzip":
		if itself, err := s.isTheFileItself(b); itself || err != nil {
			return "", err
		}
		return "gzip", nil
	case "br", "zstd", "deflate", "compress":
		return encoding, nil
	}
	return "", nil // "identity", or a label such as "utf-8" that an upload tool put there
}

// isTheFileItself reports whether a body labelled gzip must be left as it is. Some hosts, such as
// itch.io, put that label on every file that is gzip already.
func (s *Stream) isTheFileItself(b *body) (bool, error) {
	size, sent := s.req.Size, b.resp.ContentLength
	if b.partial {
		_, total, _ := strings.Cut(b.resp.Header.Get("Content-Range"), "/")
		return size > 0 && parseCount(total) == size, nil
	}
	small := size > 0 && size < gzipPeek
	if size > 0 && sent >= 0 && (sent != size || !small) {
		return sent == size, nil
	}
	if !small && !slices.Contains(gzipExtensions, strings.ToLower(path.Ext(s.retry.sources[0].url.Path))) {
		return false, nil
	}
	head, err := io.ReadAll(io.LimitReader(b.reader, gzipPeek))
	if err != nil {
		return false, err
	}
	b.reader = io.MultiReader(bytes.NewReader(head), b.reader)
	var decoded []byte
	if reader, err := gzip.NewReader(bytes.NewReader(head)); err == nil {
		decoded, _ = io.ReadAll(io.LimitReader(reader, gzipPeek)) // head may end before the body does
	}
	if small { // a short text can compress to just its own size
		return int64(len(head)) == size && int64(len(decoded)) != size, nil
	}
	return !bytes.HasPrefix(decoded, []byte("\x1f\x8b")), nil // or else it was compressed twice
}

func (b *body) decode(encoding string) *failure {
	switch encoding {
	case "":
		return nil
	case "gzip":
		reader, err := gzip.NewReader(b.reader)
		if errors.Is(err, gzip.ErrHeader) {
			return &failure{verdict: elsewhere, err: errors.New("the host says Content-Encoding: gzip, but the body is not gzip")}
		} else if err != nil {
			return b.failure(err)
		}
		b.reader = reader
		return nil
	}
	return &failure{verdict: elsewhere, err: fmt.Errorf("the host insists on Content-Encoding: %s; store the file without it", encoding)}
}
