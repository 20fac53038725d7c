package release

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// The variables that every profile has.
const (
	Language = "language"
	Quality  = "quality"
	Platform = "platform"
)

// IsStandard reports whether a variable is one of the three that every profile has, each
// with a fallback of its own.
func IsStandard(variable string) bool {
	return variable == Language || variable == Quality || variable == Platform
}

// DefaultQualities returns the tiers of a game that names none, lowest first.
func DefaultQualities() []string { return []string{"low", "medium", "high"} }

// An Index lists everything in one release.
type Index struct {
	Format int `json:"format"`

	// DefaultLanguage is the last language to try. Empty means "en".
	DefaultLanguage string `json:"defaultLanguage,omitempty"`

	// Qualities are the tiers, lowest first. Empty means low, medium and high.
	Qualities []string `json:"qualities,omitempty"`

	Windows []Window `json:"windows,omitempty"`
	Splits  []Split  `json:"splits,omitempty"`

	// Bundles are in download order.
	Bundles []Bundle `json:"bundles,omitempty"`

	// Locks stand for the locked bundles, which are not among Bundles.
	Locks []Lock `json:"locked,omitempty"`

	// These are set only in a locked bundle's part. Links lists the dependencies that have an end
	// outside the part, by the concept that needs them.
	Links  map[string][]string `json:"links,omitempty"`
	Sealed SealedNames         `json:"sealed,omitempty"`

	// Concepts are sorted by name, bytewise.
	Concepts []Concept `json:"concepts"`

	Packs []Pack `json:"packs,omitempty"`
}

// A Concept is a name that game code asks for.
type Concept struct {
	Name string `json:"name"`

	// Template is the source path with its variables. Empty means Name.
	Template string `json:"template,omitempty"`

	// Core marks a concept that is baked into the binary, and that a client must
	// hold before it activates this index.
	Core bool `json:"core,omitempty"`

	// Bundles names the bundles that hold the concept.
	Bundles []string `json:"bundles,omitempty"`

	// Needs names the concepts that it depends on directly.
	Needs []string `json:"needs,omitempty"`

	Variants []Variant `json:"variants"`

	// SecretAllowed marks a concept that looks like a secret, and that the manifest publishes on purpose.
	SecretAllowed bool `json:"secretAllowed,omitempty"`
}

// A Variant is one form of a concept.
type Variant struct {
	// When gives the value of each variable that the variant is for.
	When map[string]string `json:"when,omitempty"`

	Object

	// Scale is the size of an image as a fraction of its largest quality tier, or of what the
	// tiers were made from. Zero means 1.
	Scale float64 `json:"scale,omitempty"`

	// Recipe stands for all that a generated variant was made from. A later build that has the
	// same recipe takes the object, and need not make it.
	Recipe string `json:"recipe,omitempty"`
}

// A Bundle is a set of concepts that are prefetched together.
type Bundle struct {
	Name string `json:"name"`

	// Auto makes every client download the bundle in the background.
	Auto bool `json:"auto,omitempty"`
}

// A Split sets a variable to one of its arms, by a hash of the user.
type Split struct {
	Variable string `json:"variable"`

	// Salt is hashed with the user, so changing it puts users into new arms.
	Salt string `json:"salt,omitempty"`

	// Arms holds the control first: a player with no user gets it.
	Arms []Arm `json:"arms"`
}

// An Arm is one value of a split, and its share of the users.
type Arm struct {
	Value  string `json:"value"`
	Weight uint32 `json:"weight"`
}

// A Pack is the files of small objects, end to end.
type Pack struct {
	// SHA256 is the digest of the pack itself.
	SHA256 Digest `json:"sha256"`
	Size   int64  `json:"size"`

	// Steps lists the members. Number all variants of the index from 0, in the
	// order written; the first step is the first member's number, and each later
	// step is the difference from the member before. Offsets follow from the
	// members' sizes. Neither shifts when other content changes, which keeps a
	// patch of the index small. Variants that share an object share its place.
	Steps []int `json:"steps"`
}

// File returns the file that holds the pack.
func (p Pack) File() File { return File{"packs/" + p.SHA256.String(), p.Size} }

// Members returns the variant numbers that Steps stands for.
func (p Pack) Members() []int {
	members, n := make([]int, len(p.Steps)), 0
	for i, step := range p.Steps {
		n += step
		members[i] = n
	}
	return members
}

// SetMembers sets Steps from variant numbers.
func (p *Pack) SetMembers(members []int) {
	p.Steps = make([]int, len(members))
	last := 0
	for i, n := range members {
		p.Steps[i], last = n-last, n
	}
}

// Files returns every file that the index names, each once: objects, patches and packs.
// Of a locked bundle that is only the inventory, which lists the rest.
func (x *Index) Files() []File {
	var files []File
	seen := map[string]bool{}
	add := func(more ...File) {
		for _, f := range more {
			if !seen[f.Path] {
				seen[f.Path] = true
				files = append(files, f)
			}
		}
	}
	for _, c := range x.Concepts {
		for _, v := range c.Variants {
			add(v.Files()...)
			for _, p := range v.Patches {
				if p.Packed() {
					add(p.Pack.Pack())
				}
			}
		}
	}
	for _, p := range x.Packs {
		add(p.File())
	}
	for _, l := range x.Locks {
		add(l.Inventory.File())
	}
	return files
}

// Encode returns the index as JSON. Equal indexes give equal bytes.
func (x *Index) Encode() ([]byte, error) {
	out := *x
	out.Format = Format
	if out.Concepts == nil {
		out.Concepts = []Concept{}
	}
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(&out); err != nil {
		return nil, fmt.Errorf("encode the index: %w", err)
	}
	return buf.Bytes(), nil
}

// DecodeIndex is the inverse of [Index.Encode]. It is for tools; a client
// compiles the same bytes with package index, which also validates them.
func DecodeIndex(data []byte) (*Index, error) {
	x := new(Index)
	err := json.Unmarshal(data, x)
	if x.Format != 0 || err == nil {
		if err := CheckFormat("index", x.Format); err != nil {
			return nil, err
		}
	}
	if err != nil {
		return nil, fmt.Errorf("read the index: %w", err)
	}
	x.Windows = withoutRepeats(x.Windows)
	return x, nil
}

// CheckFormat refuses a format version that this code does not know.
func CheckFormat(what string, format int) error {
	if format != Format {
		return Outdated(fmt.Errorf("the %s has format version %d, and this version of Satchel reads only %d: update Satchel", what, format, Format))
	}
	return nil
}
