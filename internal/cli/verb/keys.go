package verb

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// WithPublicKey adds --public-key, which Verify then demands of a head, and Signers of
// a signing key.
func (d *Destinations) WithPublicKey(cmd *cobra.Command, usage string) *Destinations {
	cmd.Flags().StringArrayVar(&d.publicKeys, "public-key", nil, usage+"; may be repeated")
	return d
}

// Trusting returns destinations for a verb that has its own --public-key, and no flags for buckets.
func Trusting(publicKeys []string) *Destinations { return &Destinations{publicKeys: publicKeys} }

// WithSigning adds --sign.
func (d *Destinations) WithSigning(cmd *cobra.Command) *Destinations {
	cmd.Flags().StringArrayVar(&d.keyFiles, "sign", nil, "sign the head with the key in `KEYFILE`; repeat it while one key replaces another")
	return d
}

func (d *Destinations) trustedKeys() ([]ed25519.PublicKey, error) {
	keys := make([]ed25519.PublicKey, len(d.publicKeys))
	for i, text := range d.publicKeys {
		var err error
		if keys[i], err = release.ParsePublicKey(text); err != nil {
			return nil, Usage(fmt.Errorf("--public-key: %w", err))
		}
	}
	return keys, nil
}

// Signers loads the keys of --sign. If there is a --public-key, it refuses any other key.
func (d *Destinations) Signers() (destination.Signers, error) {
	trusted, err := d.trustedKeys()
	if err != nil {
		return nil, err
	}
	if len(d.keyFiles) > release.MaxSignatures {
		return nil, Usage(fmt.Errorf("--sign can be given at most %d times", release.MaxSignatures))
	}
	var signers destination.Signers
	for _, file := range d.keyFiles {
		if file == "" { // an unset variable in a script
			return nil, Usage(errors.New("--sign is empty: name the key's file"))
		}
		key, err := destination.LoadKey(file)
		if err != nil {
			return nil, err
		}
		public := release.PublicKey(key)
		if len(trusted) > 0 && !slices.ContainsFunc(trusted, func(other ed25519.PublicKey) bool { return other.Equal(public) }) {
			return nil, fmt.Errorf("the key in %s is not among those of --public-key, so players would refuse its signature: use the right key file or, if you are changing keys, add --public-key %s",
				file, release.FormatPublicKey(public))
		}
		if !slices.ContainsFunc(signers, func(other ed25519.PrivateKey) bool { return other.Equal(key) }) {
			signers = append(signers, key)
		}
	}
	return signers, nil
}

// Verify checks a channel's head as a client would, if --public-key was given.
func (d *Destinations) Verify(channel string, head *release.Head) error {
	keys, err := d.trustedKeys()
	if err != nil || len(keys) == 0 {
		return err
	}
	if err := head.Verify(keys); err != nil {
		return fmt.Errorf("release %d of channel %q: %w", head.Sequence, head.Channel, err)
	}
	if head.Channel != channel {
		return fmt.Errorf("%s was signed for channel %q: use satchel promote, not a copy", destination.HeadPath(channel), head.Channel)
	}
	return nil
}
