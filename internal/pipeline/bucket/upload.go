package bucket

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"io"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

const (
	// A larger file goes in parts, so that a broken connection costs only one.
	defaultPartSize = 64 << 20
	maxParts        = 10_000
	partsAtOnce     = 4

	objectType = "application/octet-stream"
)

// section returns a source of readers of part of a file, and its Content-MD5, the one checksum that every
// store verifies.
func section(content io.ReaderAt, offset, size int64) (body func() io.ReadSeeker, sum *string, err error) {
	body = func() io.ReadSeeker { return io.NewSectionReader(content, offset, size) }
	h := md5.New()
	_, err = io.CopyN(h, body(), size)
	return body, aws.String(base64.StdEncoding.EncodeToString(h.Sum(nil))), err
}

// Put implements [destination.ReadWriter].
func (b *Bucket) Put(ctx context.Context, f release.File, content io.ReaderAt) error {
	if f.Size > b.partSize {
		return b.describe("put", f.Path, b.putParts(ctx, f, content))
	}
	body, sum, err := section(content, 0, f.Size)
	if err == nil {
		_, err = ask(ctx, b, func() (*s3.PutObjectOutput, error) {
			return b.client.PutObject(ctx, &s3.PutObjectInput{
				Bucket: &b.name, Key: b.key(f.Path), Body: body(), ContentLength: &f.Size, ContentMD5: sum,
				CacheControl: aws.String(destination.FileCacheControl), ContentType: aws.String(objectType),
			})
		})
	}
	return b.describe("put", f.Path, err)
}

func (b *Bucket) putParts(ctx context.Context, f release.File, content io.ReaderAt) error {
	key := b.key(f.Path)
	upload, err := ask(ctx, b, func() (*s3.CreateMultipartUploadOutput, error) {
		return b.client.CreateMultipartUpload(ctx, &s3.CreateMultipartUploadInput{
			Bucket: &b.name, Key: key, CacheControl: aws.String(destination.FileCacheControl), ContentType: aws.String(objectType),
		})
	})
	if err != nil {
		return err
	}
	partSize := max(b.partSize, f.Size/maxParts+1)
	parts := make([]types.CompletedPart, (f.Size+partSize-1)/partSize)
	numbers := make([]int32, len(parts))
	for i := range numbers {
		numbers[i] = int32(i + 1)
	}
	err = parallel.Each(ctx, partsAtOnce, numbers, func(ctx context.Context, number int32) error {
		offset := int64(number-1) * partSize
		size := min(partSize, f.Size-offset)
		body, sum, err := section(content, offset, size)
		if err != nil {
			return err
		}
		out, err := ask(ctx, b, func() (*s3.UploadPartOutput, error) {
			return b.client.UploadPart(ctx, &s3.UploadPartInput{
				Bucket: &b.name, Key: key, UploadId: upload.UploadId, PartNumber: &number, Body: body(), ContentLength: &size, ContentMD5: sum,
			})
		})
		if err == nil {
			parts[number-1] = types.CompletedPart{ETag: out.ETag, PartNumber: &number}
		}
		return err
	})
	if err == nil {
		_, err = ask(ctx, b, func() (*s3.CompleteMultipartUploadOutput, error) {
			return b.client.CompleteMultipartUpload(ctx, &s3.CompleteMultipartUploadInput{
				Bucket: &b.name, Key: key, UploadId: upload.UploadId, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
			})
		})
	}
	if statusOf(err) == http.StatusNotFound && b.has(ctx, f) {
		return nil // an answer was lost, and the retry found the upload finished
	}
	if err != nil {
		// Abandoned parts are billed until a lifecycle rule removes them.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		_, _ = b.client.AbortMultipartUpload(ctx, &s3.AbortMultipartUploadInput{Bucket: &b.name, Key: key, UploadId: upload.UploadId})
	}
	return err
}

// has reports whether the bucket is known to hold a file, at its size.
func (b *Bucket) has(ctx context.Context, f release.File) bool {
	out, err := ask(ctx, b, func() (*s3.HeadObjectOutput, error) {
		return b.client.HeadObject(ctx, &s3.HeadObjectInput{Bucket: &b.name, Key: b.key(f.Path)})
	})
	return err == nil && aws.ToInt64(out.ContentLength) == f.Size
}
