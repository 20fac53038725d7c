package release

import (
	"regexp"
	"strings"
)

var filePath = regexp.MustCompile(`^(packs/[0-9a-f]{64}|objects/[0-9a-f]{2}/[0-9a-f]{64}(\.[0-9a-f]{8}\.(zst|patch|delta|locked))?)$`)

// IsFilePath reports whether path has the form of an object's, a patch's, a delta's, a
// pack's or an encrypted file's.
func IsFilePath(path string) bool { return filePath.MatchString(path) }

// Matches reports whether bytes with this digest belong under the file's name.
func (f File) Matches(d Digest) bool {
	name, suffix, encoded := strings.Cut(f.Path[strings.LastIndexByte(f.Path, '/')+1:], ".")
	if encoded {
		return strings.HasPrefix(suffix, TagOf(d).String())
	}
	return name == d.String()
}
