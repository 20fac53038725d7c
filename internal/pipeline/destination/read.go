package destination

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/codec"
	"github.com/satchel/satchel/transport"
)

// MaxSmallFile bounds a head, or a record of one.
const MaxSmallFile = 2 * release.MaxHeadSize

// ErrDamaged means that a file's content is not what its name stands for.
var ErrDamaged = errors.New("the file is damaged")

// IsLost reports whether a file is missing or damaged. An earlier release's must not hold up a fix.
// Any other failure to read it must, or a bad connection would switch the checks off.
func IsLost(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrDamaged) }

func readSmall(ctx context.Context, r Reader, path string) ([]byte, error) {
	body, err := r.Open(ctx, release.File{Path: path})
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(io.LimitReader(body, MaxSmallFile))
}

type noHeadError struct {
	channel, where string
	cause          error
}

func (e noHeadError) Error() string {
	refusal, refused := errors.AsType[*transport.StatusError](e.cause)
	if !refused && errors.Is(e.cause, transport.ErrNotFound) {
		return e.cause.Error() // it says that the answer is a web page
	}
	if refused && refusal.Code == http.StatusForbidden {
		return fmt.Sprintf("%s answers 403 for %s: the channel does not exist, or its files are not public", e.where, HeadPath(e.channel))
	}
	return fmt.Sprintf("%s has no channel %q: there is no %s", e.where, e.channel, HeadPath(e.channel))
}

func (noHeadError) Is(target error) bool { return target == fs.ErrNotExist }

// ReadHead returns a channel's head, without checking its signature. If there is
// none, the error matches [fs.ErrNotExist].
func ReadHead(ctx context.Context, r Reader, channel string) (*release.Head, error) {
	data, err := readSmall(ctx, r, HeadPath(channel))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, noHeadError{channel, r.String(), err}
	}
	if err != nil {
		return nil, err
	}
	head, err := release.DecodeHead(data)
	if err != nil {
		return nil, fmt.Errorf("%s at %s: %w", HeadPath(channel), r, err)
	}
	return head, nil
}

// CopyFile writes one file of a release to w, and then checks it against its name.
func CopyFile(ctx context.Context, w io.Writer, r Reader, f release.File) error {
	body, err := r.Open(ctx, f)
	if err != nil {
		return err
	}
	defer body.Close()
	h := sha256.New()
	n, err := io.Copy(io.MultiWriter(w, h), io.LimitReader(body, f.Size+1))
	if err == nil && (n != f.Size || !f.Matches(release.Digest(h.Sum(nil)))) {
		err = ErrDamaged
	}
	if err != nil {
		return fmt.Errorf("%s at %s: %w", f.Path, r, err)
	}
	return nil
}

// CopyObject writes an object to w, uncompressed, and then checks its digest.
func CopyObject(ctx context.Context, w io.Writer, r Reader, o release.Object) error {
	return copyDecoded(ctx, w, r, o.File(), o.Compressed(), o.SHA256, o.Size)
}

func copyDecoded(ctx context.Context, w io.Writer, r Reader, f release.File, compressed bool, want release.Digest, maxSize int64) error {
	body, err := r.Open(ctx, f)
	if err != nil {
		return err
	}
	defer body.Close()
	content := body
	if compressed {
		if content, err = codec.NewReader(body); err != nil {
			return err
		}
		defer content.Close()
	}
	h := sha256.New()
	if _, err = io.Copy(io.MultiWriter(w, h), io.LimitReader(content, maxSize+1)); err == nil && release.Digest(h.Sum(nil)) != want {
		err = ErrDamaged
	}
	if errors.Is(err, codec.ErrCorrupt) {
		err = ErrDamaged
	}
	if err != nil {
		return fmt.Errorf("%s at %s: %w", f.Path, r, err)
	}
	return nil
}

// ReadObject returns an object's bytes, verified.
func ReadObject(ctx context.Context, r Reader, o release.Object) ([]byte, error) {
	data := bytes.NewBuffer(make([]byte, 0, min(o.Size, release.MaxIndexSize)))
	err := CopyObject(ctx, data, r, o)
	return data.Bytes(), err
}

// ReadPatchSource returns the object that a patch starts from, verified.
func ReadPatchSource(ctx context.Context, r Reader, p release.Patch) ([]byte, error) {
	var data bytes.Buffer
	path, compressed := p.FromPath()
	err := copyDecoded(ctx, &data, r, release.File{Path: path}, compressed, p.From, release.MaxPatchSize)
	return data.Bytes(), err
}

// CopyDeltaSource writes the object that a delta starts from to w, and then checks its digest.
func CopyDeltaSource(ctx context.Context, w io.Writer, r Reader, p release.Patch) error {
	const maxSize = 1 << 40 // the index does not give the size, and a host's answer may be endless
	path, compressed := p.FromPath()
	return copyDecoded(ctx, w, r, release.File{Path: path}, compressed, p.From, maxSize)
}

// ReadIndex returns the index that a head names.
func ReadIndex(ctx context.Context, r Reader, o release.Object) (*release.Index, error) {
	data, err := ReadObject(ctx, r, o)
	if err != nil {
		return nil, fmt.Errorf("read the index: %w", err)
	}
	return release.DecodeIndex(data)
}

// Either returns a reader of first's files, and of second's where first has none.
func Either(first, second Reader) Reader { return either{first, second} }

type either struct {
	Reader
	second Reader
}

func (e either) Open(ctx context.Context, f release.File) (io.ReadCloser, error) {
	body, err := e.Reader.Open(ctx, f)
	if errors.Is(err, fs.ErrNotExist) {
		return e.second.Open(ctx, f)
	}
	return body, err
}

// ContentDigest returns the digest of an index without the ways to make and download its objects.
func ContentDigest(x *release.Index) (release.Digest, error) {
	bare := *x
	bare.Packs, bare.Sealed, bare.Locks, bare.Concepts = nil, nil, nil, nil
	for _, l := range x.Locks {
		bare.Locks = append(bare.Locks, release.Lock{Bundle: l.Bundle, Place: l.Place, Key: l.Key, Content: l.Content})
	}
	for _, c := range x.Concepts {
		variants := make([]release.Variant, len(c.Variants))
		for i, v := range c.Variants {
			variants[i] = release.Variant{When: v.When, Object: release.Object{SHA256: v.SHA256}}
		}
		c.Variants = variants
		bare.Concepts = append(bare.Concepts, c)
	}
	text, err := bare.Encode()
	return release.Sum(text), err
}
