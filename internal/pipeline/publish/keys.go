package publish

import (
	"fmt"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

const addSign = "Add --sign KEYFILE"

// checkKeys makes sure that players accept the new head, and that its signature vouches for
// nothing that a stranger has put at the destination.
func (r *review) checkKeys() {
	current, signed := r.channel.Head, r.channel.Head
	if current == nil || current.Signatures() == 0 {
		signed = lastSigned(r.history)
	}
	switch change := r.Signers.After(signed); {
	case len(r.Signers) == 0 && signed != nil:
		r.found(KeyChange, nameRelease(signed)+" was signed, and players with its key would refuse this unsigned one", addSign)
	case len(r.Signers) == 0 && current == nil && r.source.Signatures() > 0:
		r.found(KeyChange, "the source is signed, but a signature covers only one head, so players with its key would refuse this one", addSign)
	case change == destination.KeysReplaced:
		r.found(KeyChange, nameRelease(signed)+" was not signed by this key, or was altered, so players who trust only its key would refuse this one",
			"Use the right key file or, to change keys, give --sign for both the old and the new")
	case change == destination.KeysDropped:
		r.warn("%s", change.Warning())
	}
	if len(r.Signers) == 0 || r.MustSign {
		return // there is no signature, or Trust has the players' keys
	}
	if r.source != nil && (r.origin == nil || r.origin == r.To) {
		r.checkVouching(r.source, r.sourceHistory)
	}
	if current != nil && current != signed && r.Restores == 0 && (signed != nil || r.keepsARange()) {
		r.checkVouching(current, r.history)
	}
}

// keepsARange reports whether the new head has a range that its source did not bring.
func (r *review) keepsARange() bool {
	return r.source == nil || slices.ContainsFunc(slices.Concat(r.Ranges, r.result.After), func(kept release.Range) bool { return !holds(r.source.Indexes, kept) })
}

// checkVouching looks at a head at the destination from which the new one takes content.
func (r *review) checkVouching(head *release.Head, earlier []destination.Record) {
	const vouching = ", and your signature would vouch for its content"
	switch {
	case r.Signers.After(head) == destination.KeysReplaced:
		r.found(KeyChange, nameRelease(head)+" was signed by another key, or was altered"+vouching, "If that key is yours, give --public-key for it and for each key that signs")
	case head.Signatures() > 0:
	case lastSigned(earlier) != nil:
		r.found(KeyChange, nameRelease(head)+" is unsigned, though earlier ones were signed"+vouching, "Find out who wrote it, and go back with satchel rollback --to")
	default:
		r.warn("%s is unsigned%s", nameRelease(head), vouching)
	}
}

// lastSigned returns the newest head of a history that has a signature, or nil.
func lastSigned(history []destination.Record) *release.Head {
	for _, record := range history {
		if record.Head.Signatures() > 0 {
			return record.Head
		}
	}
	return nil
}

func nameRelease(h *release.Head) string {
	return fmt.Sprintf("release %d of channel %q", h.Sequence, h.Channel)
}
