package loader

import (
	"context"
	"fmt"

	"github.com/satchel/satchel/internal/format/seal"
)

// Unlock opens the locked bundles that a key fits, until the loader closes and through any update. The
// key is the text of the file that satchel keygen --bundle wrote. Their concepts then load like any
// others. A bundle that only a pending index has arrives with that index.
//
// Call it in every run. It downloads the bundle's part of the index and no asset, and works offline once it
// has succeeded with this cache. For a key that fits nothing the error matches [ErrWrongKey].
func (l *Loader) Unlock(ctx context.Context, key string) error {
	secret, err := seal.ParseSecret(key)
	if err == nil {
		err = l.indexes.Unlock(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("unlock: %w", err)
	}
	return nil
}
