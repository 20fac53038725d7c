package verb

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/format/seal"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// BundleKeys is the flag --key.
type BundleKeys struct{ values []string }

// BundleKeyFlag gives a verb that flag.
func BundleKeyFlag(cmd *cobra.Command) *BundleKeys {
	k := new(BundleKeys)
	cmd.Flags().StringArrayVar(&k.values, "key", nil, "the key of a locked bundle, as `BUNDLE=FILE`; may be repeated")
	return k
}

// Load reads the keys, and returns them by bundle.
func (k *BundleKeys) Load() (map[string]seal.Secret, error) {
	secrets := map[string]seal.Secret{}
	for _, value := range k.values {
		bundle, file, _ := strings.Cut(value, "=")
		if _, err := seal.ParseSecret(file); bundle == "" || file == "" || err == nil { // the value may be the key itself
			return nil, Usage(errors.New("--key wants BUNDLE=FILE, with the name of the file that satchel keygen --bundle wrote"))
		}
		secret, err := destination.LoadBundleKey(file)
		if err != nil {
			return nil, err
		}
		bundle = index.Normalize(bundle)
		if other, ok := secrets[bundle]; ok && other != secret {
			return nil, Usage(fmt.Errorf("--key gives bundle %q two keys", bundle))
		}
		secrets[bundle] = secret
	}
	return secrets, nil
}
