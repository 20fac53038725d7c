package verb

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/bucket"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// Destinations opens the folders, buckets and hosts that arguments name.
type Destinations struct {
	s3         bucket.Options
	channel    string
	publicKeys []string
	keyFiles   []string
}

// DestinationFlags gives a verb the flags for reaching a bucket.
func DestinationFlags(cmd *cobra.Command) *Destinations {
	d := new(Destinations)
	d.s3.Waiting = func(cause error) { cmd.PrintErrf("%v. Trying again for about a minute.\n", cause) }
	cmd.Flags().StringVar(&d.s3.Endpoint, "endpoint", "", "`URL` of an S3-compatible service (default $AWS_ENDPOINT_URL, or AWS)")
	cmd.Flags().StringVar(&d.s3.Region, "region", "", "the bucket's `REGION` (default $AWS_REGION, or us-east-1)")
	return d
}

// WithWriting adds the flags of a verb that changes a bucket.
func (d *Destinations) WithWriting(cmd *cobra.Command) *Destinations {
	cmd.Flags().BoolVar(&d.s3.Unconditional, "no-conditional-writes", false, "use a service that lacks or ignores them, such as Backblaze B2; run only one publisher at a time")
	return d
}

// WithChannel adds --channel, for an argument that does not end in a head's name.
func (d *Destinations) WithChannel(cmd *cobra.Command, usage string) *Destinations {
	cmd.Flags().StringVar(&d.channel, "channel", "", usage+" (default live)")
	return d
}

// Locate reads an argument. The result's Channel is always set.
func (d *Destinations) Locate(arg string) (destination.Location, error) {
	l, err := destination.ParseLocation(arg)
	if err == nil && l.Channel != "" && d.channel != "" && l.Channel != d.channel {
		err = fmt.Errorf("--channel is %s, but the argument names the channel %s", d.channel, l.Channel)
	}
	l.Channel = cmp.Or(l.Channel, d.channel, destination.DefaultChannel)
	if err = cmp.Or(err, destination.CheckChannel(l.Channel)); err != nil {
		return l, Usage(err)
	}
	return l, nil
}

// Reader opens any kind of destination for reading.
func (d *Destinations) Reader(ctx context.Context, l destination.Location) (destination.Reader, error) {
	if l.URL != nil && l.URL.Scheme == "s3" {
		return bucket.Open(ctx, l.URL, d.s3)
	}
	return l.Reader()
}

// Release opens the destination that an argument names, and reads its head.
func (d *Destinations) Release(ctx context.Context, arg string) (destination.Reader, *release.Head, error) {
	l, err := d.Locate(arg)
	if err != nil {
		return nil, nil, err
	}
	return d.ReleaseAt(ctx, l)
}

// ReleaseAt is Release for an argument that is already read.
func (d *Destinations) ReleaseAt(ctx context.Context, l destination.Location) (destination.Reader, *release.Head, error) {
	r, err := d.Reader(ctx, l)
	if err != nil {
		return nil, nil, err
	}
	head, err := destination.ReadHead(ctx, l.At(r), l.Channel)
	if err == nil {
		err = d.Verify(l.Channel, head)
	}
	return r, head, err
}

// With calls use on a destination that can be listed and written.
func (d *Destinations) With(ctx context.Context, l destination.Location, use func(destination.ReadWriter) error) error {
	if l.Release != 0 {
		return Usage(fmt.Errorf("this acts on the channel as it is, and not on one release: leave out @%d", l.Release))
	}
	if l.URL == nil {
		folder := destination.NewFolder(l.Folder)
		defer folder.Close()
		return use(folder)
	}
	if l.URL.Scheme != "s3" {
		return Usage(errors.New("a web host can only be read: name the folder or the s3://BUCKET/PREFIX behind it"))
	}
	bucket, err := bucket.Open(ctx, l.URL, d.s3)
	if err != nil {
		return err
	}
	return use(bucket)
}
