package web

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/klauspost/compress/gzip"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// pieceSize is how much of a program goes into one gzip file. With pieces, a download resumes
// also where the host serves no ranges or has the browser unpack, and no file passes a host's limit.
const pieceSize = 2_000_000

// An outline names a program, and says how to verify it.
type outline struct {
	Name string `json:"name"` // comes from its bytes, so that no cache can mix two builds
	Size int    `json:"size"`
}

func outlineOf(wasm []byte) outline {
	return outline{fmt.Sprintf("game-%.8x.wasm", sha256.Sum256(wasm)), len(wasm)}
}

func (o outline) piecePath(number int) string { return fmt.Sprintf("%s.%d.gz", o.Name, number) }

// A piece describes one file of a program to the page.
type piece struct {
	SHA256 release.Digest `json:"sha256"` // of its part of the program
	Size   int            `json:"size"`   // of the file
}

// cut returns the files of a program.
func cut(ctx context.Context, o outline, wasm []byte) ([]file, []piece, error) {
	parts := slices.Collect(slices.Chunk(wasm, pieceSize))
	files, pieces, numbers := make([]file, len(parts)), make([]piece, len(parts)), make([]int, len(parts))
	for i := range numbers {
		numbers[i] = i
	}
	return files, pieces, parallel.Each(ctx, runtime.GOMAXPROCS(0), numbers, func(_ context.Context, i int) error {
		files[i] = file{o.piecePath(i), pack(parts[i])}
		pieces[i] = piece{release.Sum(parts[i]), len(files[i].data)}
		return nil
	})
}

// join reads a program from its files.
func join(ctx context.Context, site destination.Reader, o outline) (wasm []byte, _ error) {
	for i := 0; i*pieceSize < o.Size; i++ {
		part, err := readUnpacked(ctx, site, o.piecePath(i), pieceSize)
		if err != nil {
			return nil, err
		}
		wasm = append(wasm, part...)
	}
	return wasm, o.verify(wasm)
}

func (o outline) verify(wasm []byte) error {
	if outlineOf(wasm) != o {
		return fmt.Errorf("%s: %w", o.Name, destination.ErrDamaged)
	}
	return nil
}

// pack uses gzip, which is all that every browser can unpack.
func pack(data []byte) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is valid
	_, _ = w.Write(data)                                       // a buffer never fails
	_ = w.Close()
	return packed.Bytes()
}

// readUnpacked returns up to limit bytes of what a gzip file holds. A host may have unpacked it.
func readUnpacked(ctx context.Context, site destination.Reader, path string, limit int) ([]byte, error) {
	data, err := readSmall(ctx, site, path)
	if err != nil {
		return nil, err
	}
	if r, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		data, _ = io.ReadAll(io.LimitReader(r, int64(limit))) // what is made of it is verified
	}
	return data, nil
}

func readSmall(ctx context.Context, site destination.Reader, path string) ([]byte, error) {
	body, err := site.Open(ctx, release.File{Path: path})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(io.LimitReader(body, destination.MaxSmallFile))
}
