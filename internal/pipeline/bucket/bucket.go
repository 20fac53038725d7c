// Package bucket is a [destination.ReadWriter] in a bucket of S3, or of a store that speaks its
// protocol. It is the only package that uses the AWS SDK.
package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// Options say how to reach a store. Credentials come from the SDK's usual places.
type Options struct {
	// Endpoint is the URL of a store other than AWS. Empty means the SDK's setting.
	Endpoint string

	// Region is the bucket's. Empty means the SDK's setting, or else us-east-1.
	Region string

	// Unconditional replaces heads without asking the store to check that they are
	// unchanged, for a store that cannot.
	Unconditional bool

	// Waiting, if set, is told once that the store keeps failing, and is being waited for.
	Waiting func(cause error)
}

// A Bucket is a destination under one prefix of a bucket.
type Bucket struct {
	client       *s3.Client
	name, prefix string
	google       bool
	partSize     int64
	options      Options
	patience     patience

	conditionsTested atomic.Bool
	toldOfOutage     sync.Once
}

// Open returns the destination at a URL of the form s3://BUCKET/PREFIX. It sends nothing.
func Open(ctx context.Context, location *url.URL, o Options) (*Bucket, error) {
	b := &Bucket{name: location.Host, partSize: defaultPartSize, options: o, patience: defaultPatience}
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) {
		t.MaxIdleConnsPerHost, t.DisableCompression = 64, true
		dial := t.DialContext
		t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return watchedConn{conn, b.patience.silence}, nil
		}
	})
	cfg, err := config.LoadDefaultConfig(ctx, config.WithRegion(o.Region), config.WithHTTPClient(client))
	if err != nil {
		return nil, fmt.Errorf("read the AWS configuration: %w", err)
	}
	endpoint := cmp.Or(o.Endpoint, aws.ToString(cfg.BaseEndpoint))
	if u, err := url.Parse(endpoint); endpoint != "" && (err != nil || u.Host == "") {
		return nil, fmt.Errorf("the endpoint %q is not a URL: start it with https:// or http://", endpoint)
	}
	cfg.Credentials = explained(cfg.Credentials)
	if prefix := strings.Trim(location.Path, "/"); prefix != "" {
		b.prefix = prefix + "/"
	}
	b.client = s3.NewFromConfig(cfg, func(s *s3.Options) {
		s.Region, s.Retryer, s.Logger = cmp.Or(s.Region, "us-east-1"), sdkRetryer(), logging.Nop{}
		if o.Endpoint != "" {
			s.BaseEndpoint = &o.Endpoint
		}
		// Other stores seldom have a host name for each bucket, or the newer checksums.
		s.UsePathStyle = s.BaseEndpoint != nil
		s.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		s.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		if endpoint, err := url.Parse(aws.ToString(s.BaseEndpoint)); err == nil && isGoogle(endpoint.Hostname()) {
			b.google, s.HTTPSignerV4 = true, googleSigner{}
		}
	})
	return b, nil
}

func (b *Bucket) String() string { return strings.TrimSuffix("s3://"+b.name+"/"+b.prefix, "/") }

func (b *Bucket) key(path string) *string { return aws.String(b.prefix + path) }

// Open implements [destination.Reader].
func (b *Bucket) Open(ctx context.Context, f release.File) (io.ReadCloser, error) {
	d := &download{b: b, ctx: ctx, path: f.Path}
	if err := b.persist(ctx, d.connect); err != nil {
		return nil, b.describe("get", f.Path, err)
	}
	return d, nil
}

// List implements [destination.ReadWriter].
func (b *Bucket) List(ctx context.Context, folder string) ([]destination.Entry, error) {
	in := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: b.key(folder + "/")}
	if folder == "" {
		in.Prefix, in.Delimiter = b.key(""), aws.String("/")
	}
	var entries []destination.Entry
	for pages := s3.NewListObjectsV2Paginator(b.client, in); pages.HasMorePages(); {
		page, err := ask(ctx, b, func() (*s3.ListObjectsV2Output, error) { return pages.NextPage(ctx) })
		if err != nil {
			return nil, b.describe("list", folder, err)
		}
		for _, o := range page.Contents {
			file := release.File{Path: strings.TrimPrefix(aws.ToString(o.Key), b.prefix), Size: aws.ToInt64(o.Size)}
			entries = append(entries, destination.Entry{File: file, Modified: aws.ToTime(o.LastModified)})
		}
	}
	return entries, nil
}

// Flush implements [destination.ReadWriter]. A file is durable as soon as Put returns.
func (b *Bucket) Flush(context.Context) error { return nil }

// Get implements [destination.ReadWriter].
func (b *Bucket) Get(ctx context.Context, path string) (data []byte, version destination.Version, err error) {
	err = b.persist(ctx, func() error {
		out, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: b.key(path)})
		if err != nil {
			return err
		}
		defer out.Body.Close()
		if version = destination.Version(aws.ToString(out.ETag)); b.google {
			version = destination.Version(generation(out.ResultMetadata))
		}
		data, err = io.ReadAll(io.LimitReader(out.Body, destination.MaxSmallFile))
		return err
	})
	return data, version, b.describe("get", path, err)
}

// Delete implements [destination.ReadWriter].
func (b *Bucket) Delete(ctx context.Context, path string) error {
	_, err := ask(ctx, b, func() (*s3.DeleteObjectOutput, error) {
		return b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: b.key(path)})
	})
	if err = b.describe("delete", path, err); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
