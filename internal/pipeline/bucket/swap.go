package bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/satchel/satchel/internal/pipeline/destination"
)

const unconditionalAdvice = "make sure that only one publisher runs at a time, and add --no-conditional-writes"

// Swap implements [destination.ReadWriter] with a conditional write.
func (b *Bucket) Swap(ctx context.Context, path string, data []byte, old destination.Version) error {
	// Looking first is all the protection there is in a store without conditions.
	_, version, err := b.Get(ctx, path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if version != old {
		return destination.ErrConflict
	}
	err = b.putIf(ctx, path, data, old)
	if statusOf(err) == http.StatusPreconditionFailed && strings.HasPrefix(string(old), `"`) {
		err = b.retryUnquoted(ctx, path, data, old, err)
	}
	switch status := statusOf(err); {
	case status == http.StatusPreconditionFailed, status == http.StatusConflict, status == http.StatusNotFound && old != "":
		// If an answer was lost, the retry has collided with its own first attempt.
		current, _, err := b.Get(ctx, path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if !bytes.Equal(current, data) {
			return destination.ErrConflict
		}
		return nil
	case status == http.StatusNotImplemented && !b.options.Unconditional:
		err = fmt.Errorf("the service has no conditional writes, which keep one publisher from undoing another's release: %s", unconditionalAdvice)
	case err == nil && old == "":
		err = b.testConditions(ctx, path, data)
	}
	return b.describe("put", path, err)
}

// retryUnquoted serves Ceph, which refuses an ETag in quotes even when it matches. If
// the file really has changed, it returns the refusal.
func (b *Bucket) retryUnquoted(ctx context.Context, path string, data []byte, old destination.Version, refusal error) error {
	_, version, err := b.Get(ctx, path)
	if err != nil || version != old {
		return refusal
	}
	return b.putIf(ctx, path, data, destination.Version(strings.Trim(string(old), `"`)))
}

// testConditions creates a file for the second time, which a store must refuse. A writer's first
// file is its busy marker, so this comes before any upload.
func (b *Bucket) testConditions(ctx context.Context, path string, data []byte) error {
	if b.options.Unconditional || b.google || b.conditionsTested.Load() {
		return nil
	}
	err := b.putIf(ctx, path, data, "")
	if err == nil {
		return fmt.Errorf("the service ignores the conditions on writes, so one publisher can undo another's release: %s", unconditionalAdvice)
	}
	if status := statusOf(err); status < http.StatusBadRequest || status >= http.StatusInternalServerError {
		return err
	}
	b.conditionsTested.Store(true)
	return nil
}

// putIf writes a small file on condition that it has a version.
func (b *Bucket) putIf(ctx context.Context, path string, data []byte, old destination.Version) error {
	in := &s3.PutObjectInput{
		Bucket: &b.name, Key: b.key(path),
		CacheControl: aws.String(destination.HeadCacheControl), ContentType: aws.String("application/json"),
	}
	var options []func(*s3.Options)
	switch {
	case b.options.Unconditional:
	case b.google:
		options = append(options, ifGeneration(old))
	case old == "":
		in.IfNoneMatch = aws.String("*")
	default:
		in.IfMatch = aws.String(string(old))
	}
	return b.persist(ctx, func() error {
		in.Body = bytes.NewReader(data)
		_, err := b.client.PutObject(ctx, in, options...)
		return err
	})
}

// statusOf returns the HTTP status that an error of the SDK stands for, or zero.
func statusOf(err error) int {
	if resp, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return resp.HTTPStatusCode()
	}
	return 0
}
