package view

import "github.com/satchel/satchel/cache"

// ScaleOf returns the scale of the variant of a concept that has this content. That need not
// be the player's variant, nor of this release. Content that no index knows has the scale 1.
func (v *View) ScaleOf(concept string, content cache.Digest) float64 {
	if best, err := v.Resolver.Resolve(concept); err == nil {
		if digest, known := best.Digest(); !known || digest == content {
			return best.Scale()
		}
	}
	variants, _ := v.Resolver.Variants(concept) // an unknown concept has none
	for _, variant := range variants {
		if digest, _ := variant.Digest(); digest == content {
			return variant.Scale()
		}
	}
	if baked := v.OfBaked(); baked != nil && baked != v {
		return baked.ScaleOf(concept, content)
	}
	return 1
}
