package web

import (
	"context"
	"fmt"
	"strings"

	"github.com/satchel/satchel/internal/pipeline/bytediff"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// patchedBuilds is from how many earlier programs there are patches.
const patchedBuilds = 3

// A patch tells the page that it can make the program from an earlier one.
type patch struct {
	From outline `json:"from"`
	Path string  `json:"path"`
	Size int     `json:"size"` // of the file
}

func patchPath(from, to outline) string {
	return strings.TrimSuffix(to.Name, ".wasm") + ".from-" + strings.TrimSuffix(from.Name, ".wasm") + ".gz"
}

// An update holds the patches of a build.
type update struct {
	patches []patch
	files   []file
	earlier []pastProgram // the last few, with a patch or without
	lost    []error       // why some could not be read
}

// makePatches compares a program with the last ones of a site. Each gets a patch in either direction:
// players need the one, and through the other the next build finds a program that has left the site.
func makePatches(ctx context.Context, past *past, wasm []byte, wholeSize int) (u update, _ error) {
	if len(past.Programs) == 0 {
		return u, nil
	}
	now, last := outlineOf(wasm), past.Programs[0].outline
	lastWasm, lastErr := wasm, error(nil)
	if last != now {
		lastWasm, lastErr = join(ctx, past.site, last)
	}
	for _, p := range past.Programs {
		if p.outline == now || len(u.earlier) == patchedBuilds {
			continue
		}
		u.earlier = append(u.earlier, p)
		old, err := lastWasm, lastErr
		if err == nil && p.outline != last {
			old, err = restore(ctx, past.site, last, lastWasm, p.outline)
		}
		if destination.IsLost(err) {
			u.lost = append(u.lost, err)
			continue
		} else if err != nil {
			return u, fmt.Errorf("read the earlier build at %s: %w", past.site, err)
		}
		if forth := pack(bytediff.Make(old, wasm)); len(forth) < wholeSize*3/4 {
			u.patches = append(u.patches, patch{p.outline, patchPath(p.outline, now), len(forth)})
			u.files = append(u.files, file{patchPath(p.outline, now), forth})
		}
		u.files = append(u.files, file{patchPath(now, p.outline), pack(bytediff.Make(wasm, old))})
	}
	return u, ctx.Err()
}

// restore returns a program of a site, given the site's last one.
func restore(ctx context.Context, site destination.Reader, last outline, lastWasm []byte, wanted outline) ([]byte, error) {
	back, err := readUnpacked(ctx, site, patchPath(last, wanted), 2*wanted.Size)
	if err != nil {
		return nil, err
	}
	wasm, _ := bytediff.Apply(lastWasm, back, wanted.Size) // nothing does not verify
	return wasm, wanted.verify(wasm)
}
