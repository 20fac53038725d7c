package bucket

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/satchel/satchel/internal/base/backoff"
)

// The SDK's retries come from one small quota, which a second of trouble empties when many files
// move at once, and they end at a response's headers. So requests are repeated here.

// A patience says how long a request waits for a store that is in trouble.
type patience struct {
	outage  time.Duration // from its first failure
	silence time.Duration // on a connection over which nothing moves
	pauses  backoff.Policy
}

// defaultPatience outlasts an outage of a minute.
var defaultPatience = patience{outage: 75 * time.Second, silence: 2 * time.Minute, pauses: backoff.Policy{First: 100 * time.Millisecond, Max: 5 * time.Second}}

// minAttempts serves a large part on a slow link, where one attempt can outlast the patience.
const minAttempts = 4

// sdkRetryer leaves the SDK one immediate retry, with which it corrects for a wrong clock.
func sdkRetryer() aws.Retryer {
	return retry.NewStandard(func(o *retry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter = 2, ratelimit.None
		o.Backoff = retry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
	})
}

// persist repeats a request while it fails in a way that may pass.
func (b *Bucket) persist(ctx context.Context, request func() error) error {
	var since time.Time
	for failures := 1; ; failures++ {
		err := request()
		if err == nil || ctx.Err() != nil || !mayPass(err) {
			return err
		}
		if failures == 1 {
			since = time.Now()
		}
		if lasted := time.Since(since); lasted >= b.patience.outage && failures >= minAttempts {
			return fmt.Errorf("%w, for %v: check the service and the network, and run this again, which goes on where it stopped", cause(err), lasted.Round(time.Second))
		}
		if failures == minAttempts && b.options.Waiting != nil {
			b.toldOfOutage.Do(func() { b.options.Waiting(fmt.Errorf("%s: %w", b, cause(err))) })
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(b.patience.pauses.Wait(failures)):
		}
	}
}

// ask is persist for a request that has a result.
func ask[T any](ctx context.Context, b *Bucket, request func() (T, error)) (out T, err error) {
	err = b.persist(ctx, func() (err error) {
		out, err = request()
		return err
	})
	return out, err
}

// mayPass reports whether a failure is the network's or the store's, and not the user's to mend.
func mayPass(err error) bool {
	_, noCredentials := errors.AsType[credentialsError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch status := statusOf(err); {
	case noCredentials, untrusted, status == http.StatusNotImplemented:
		return false
	case status >= http.StatusInternalServerError, status == http.StatusTooManyRequests, status == http.StatusRequestTimeout, errors.Is(err, io.ErrUnexpectedEOF):
		return true
	}
	return retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool()
}

// A download reads an immutable file, and asks for the rest if the answer breaks off.
type download struct {
	b    *Bucket
	ctx  context.Context
	path string

	body  io.ReadCloser // nil between answers
	given int64
}

func (d *download) connect() error {
	in := &s3.GetObjectInput{Bucket: &d.b.name, Key: d.b.key(d.path)}
	if d.given > 0 {
		in.Range = aws.String(fmt.Sprintf("bytes=%d-", d.given))
	}
	out, err := d.b.client.GetObject(d.ctx, in)
	if err == nil {
		d.body = out.Body
	}
	return err
}

func (d *download) Read(p []byte) (n int, err error) {
	ended := false
	err = d.b.persist(d.ctx, func() (err error) {
		if d.body == nil {
			if err := d.connect(); err != nil {
				return err
			}
		}
		n, err = d.body.Read(p)
		d.given, ended = d.given+int64(n), errors.Is(err, io.EOF)
		if err != nil && !ended {
			_ = d.Close() // it is broken already
		}
		if n > 0 || ended {
			return nil
		}
		return err
	})
	if ended {
		return n, io.EOF
	}
	return n, d.b.describe("get", d.path, err)
}

func (d *download) Close() error {
	body := d.body
	if d.body = nil; body == nil {
		return nil
	}
	return body.Close()
}

// A watchedConn fails once nothing has moved for a time, in either direction.
type watchedConn struct {
	net.Conn
	silence time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence)) // if the connection is closed, Read says so
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.silence))
	return c.Conn.Write(p)
}
