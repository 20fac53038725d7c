package verb

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/bucket"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// Sites opens the folders, buckets and hosts that arguments name.
type Sites struct {
	s3         bucket.Options
	channel    string
	publicKeys []string
}

// Add gives a verb the flags for reaching a bucket.
func Add(cmd *cobra.Command) *Sites {
	s := new(Sites)
	cmd.Flags().StringVar(&s.s3.Endpoint, "endpoint", "", "`URL` of an S3-compatible store (default $AWS_ENDPOINT_URL, or AWS)")
	cmd.Flags().StringVar(&s.s3.Region, "region", "", "the bucket's `REGION` (default $AWS_REGION, or us-east-1)")
	return s
}

// WithChannel adds --channel, for an argument that does not end in a head's name.
func (s *Sites) WithChannel(cmd *cobra.Command, usage string) *Sites {
	cmd.Flags().StringVar(&s.channel, "channel", "", usage+" (default live)")
	return s
}

// WithPublicKey adds --public-key, which Verify then demands of a head.
func (s *Sites) WithPublicKey(cmd *cobra.Command, usage string) *Sites {
	cmd.Flags().StringArrayVar(&s.publicKeys, "public-key", nil, usage+"; may be repeated")
	return s
}

// Locate reads an argument. The result's Channel is always set.
func (s *Sites) Locate(arg string) (destination.Location, error) {
	l, err := destination.ParseLocation(arg)
	if err == nil && l.Channel != "" && s.channel != "" && l.Channel != s.channel {
		err = fmt.Errorf("--channel is %s, but the argument names the channel %s", s.channel, l.Channel)
	}
	l.Channel = cmp.Or(l.Channel, s.channel, destination.DefaultChannel)
	if err = cmp.Or(err, destination.CheckChannel(l.Channel)); err != nil {
		return l, Usage(err)
	}
	return l, nil
}

// Reader opens any kind of site for reading.
func (s *Sites) Reader(ctx context.Context, l destination.Location) (destination.Reader, error) {
	if l.URL != nil && l.URL.Scheme == "s3" {
		return bucket.Open(ctx, l.URL, s.s3)
	}
	return l.Reader()
}

// Release opens the site that an argument names, and reads its head.
func (s *Sites) Release(ctx context.Context, arg string) (destination.Reader, *release.Head, error) {
	l, err := s.Locate(arg)
	if err != nil {
		return nil, nil, err
	}
	return s.ReleaseAt(ctx, l)
}

// ReleaseAt is Release for an argument that is already read.
func (s *Sites) ReleaseAt(ctx context.Context, l destination.Location) (destination.Reader, *release.Head, error) {
	r, err := s.Reader(ctx, l)
	if err != nil {
		return nil, nil, err
	}
	head, err := destination.ReadHead(ctx, r, l.Channel)
	if err == nil {
		err = s.Verify(l.Channel, head)
	}
	return r, head, err
}

// Verify checks a channel's head as a client would, if --public-key was given.
func (s *Sites) Verify(channel string, head *release.Head) error {
	if len(s.publicKeys) == 0 {
		return nil
	}
	keys := make([]ed25519.PublicKey, len(s.publicKeys))
	for i, text := range s.publicKeys {
		var err error
		if keys[i], err = release.ParsePublicKey(text); err != nil {
			return Usage(fmt.Errorf("--public-key: %w", err))
		}
	}
	if err := head.Verify(keys); err != nil {
		return fmt.Errorf("release %d of channel %q: %w", head.Sequence, head.Channel, err)
	}
	if head.Channel != channel {
		return fmt.Errorf("%s was signed for channel %q: use satchel promote, not a copy", destination.HeadPath(channel), head.Channel)
	}
	return nil
}

// With calls use on a site that can be listed and written.
func (s *Sites) With(ctx context.Context, l destination.Location, use func(destination.Site) error) error {
	if l.URL == nil {
		folder := destination.NewFolder(l.Folder)
		defer folder.Close()
		return use(folder)
	}
	if l.URL.Scheme != "s3" {
		return Usage(errors.New("a web host can only be read: name the folder or the s3://BUCKET/PREFIX behind it"))
	}
	bucket, err := bucket.Open(ctx, l.URL, s.s3)
	if err != nil {
		return err
	}
	return use(bucket)
}
