package build

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/internal/base/parallel"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/inspect"
	"github.com/satchel/satchel/internal/pipeline/statcache"
)

// A build leaves a receipt: a key for what it built, and the files of the result.
// With it, a build that has nothing to do neither decodes nor encodes an index.

// receiptVersion changes when the same plan would give another release.
const receiptVersion = 5

// fingerprint returns a digest of a plan's index. It is several times faster than
// hashing the JSON.
func fingerprint(x *release.Index, minVersion string) release.Digest {
	rules := *x
	rules.Concepts = nil
	h := sha256.New()
	_ = json.NewEncoder(h).Encode(rules) // if this fails, so does encoding the index
	fmt.Fprintf(h, "%d %q", receiptVersion, minVersion)
	var b []byte
	list := func(words ...string) {
		b = binary.AppendUvarint(b, uint64(len(words)))
		for _, word := range words {
			b = append(binary.AppendUvarint(b, uint64(len(word))), word...)
		}
	}
	for _, c := range x.Concepts {
		b = b[:0]
		list(c.Name, c.Template, strconv.FormatBool(c.Core), strconv.FormatBool(c.SecretAllowed), strconv.Itoa(len(c.Variants)))
		list(c.Bundles...)
		list(c.Needs...)
		for _, v := range c.Variants {
			b = binary.AppendUvarint(append(b, v.SHA256[:]...), uint64(len(v.When)))
			b = binary.AppendUvarint(b, math.Float64bits(v.Scale))
			if len(v.When) > 0 {
				list(inspect.Describe(v.When))
			}
			list(v.Recipe)
		}
		h.Write(b)
	}
	return release.Digest(h.Sum(nil))
}

func receiptKey(planned release.Digest, ranges []release.Range) string {
	return release.Sum(fmt.Appendf(planned[:], "%v", ranges)).String()
}

func receiptHeader(key, paths string) string {
	return fmt.Sprintf("%s %x", key, xxhash.Sum64String(paths))
}

// intact reports whether the last build had this key, and its files are all sound.
func (o *output) intact(ctx context.Context, key string) bool {
	data, err := os.ReadFile(o.statePath("receipt"))
	header, paths, _ := strings.Cut(string(data), "\n")
	if err != nil || header != receiptHeader(key, paths) {
		return false
	}
	return nil == parallel.Each(ctx, parallel.Cores(), strings.Split(paths, "\n"), func(_ context.Context, path string) error {
		if !o.verify(path) {
			return errLacking
		}
		return nil
	})
}

// save records the files that were written and, if the folder is whole, a receipt.
func (o *output) save(key string, whole bool) error {
	now := time.Now()
	for _, f := range o.written {
		if stamp, err := statcache.Stat(o.folder.Path(f.Path)); err == nil {
			o.verified.Put(f.Path, statcache.Entry{Stamp: stamp}, now)
		}
	}
	receipt := ""
	if whole {
		paths := strings.Join(slices.Sorted(maps.Keys(o.sound)), "\n")
		receipt = receiptHeader(key, paths) + "\n" + paths
	}
	if err := os.MkdirAll(filepath.Dir(o.statePath("receipt")), 0o777); err != nil {
		return err
	}
	if err := os.WriteFile(o.statePath("receipt"), []byte(receipt), 0o666); err != nil {
		return err
	}
	return o.saveVerified()
}

func (o *output) saveVerified() error { return o.verified.Save(o.statePath("files")) }
