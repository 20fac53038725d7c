package references

import (
	"regexp"
	"strings"
)

// statements returns the lines of an OBJ or MTL file that start with a keyword which is wanted,
// without that and without a comment.
func statements(data []byte, wanted *regexp.Regexp) (arguments []text) {
	for number, line := range linesOf(data) {
		// Nearly all of a model is vertices and faces.
		if line = strings.TrimSpace(line); line == "" || line[0] == 'v' || line[0] == 'f' {
			continue
		}
		if keyword := wanted.FindString(line); keyword != "" {
			arguments = append(arguments, text{objComment.ReplaceAllString(line[len(keyword):], "$1"), number})
		}
	}
	return arguments
}

var (
	objComment = regexp.MustCompile(`(\.\w+"?)\s+#.*`) // a file's name may have a # too
	objLibrary = regexp.MustCompile(`^(?i)mtllib\s+`)

	// One statement may name several libraries, and Blender writes names that have spaces.
	objLibraryName = regexp.MustCompile(`(?i)"[^"]*"|\S.*?(\.mtl(\s|$)|$)`)

	mtlTexture = regexp.MustCompile(`^(?i)(map_\w+|bump|disp|decal|refl|norm)\s+`)
	mtlOptions = regexp.MustCompile(`^(?i)(-[ost](\s+[-+.\de]+){1,3}(\s+|$)|-mm(\s+[-+.\de]+){1,2}(\s+|$)|-[a-z]+\s+\S+(\s+|$))*`)

	mtlOptionsAfter = regexp.MustCompile(`(\.\w+"?)\s+-[A-Za-z]+\s.*`)
)

// readOBJ reads a Wavefront model.
func (c *collector) readOBJ(data []byte) {
	for _, libraries := range statements(data, objLibrary) {
		for _, name := range objLibraryName.FindAllString(libraries.value, -1) {
			c.addPages(Fail, text{unquoted(name), libraries.line})
		}
	}
}

// readMTL reads a Wavefront model's materials.
func (c *collector) readMTL(data []byte) {
	for _, texture := range statements(data, mtlTexture) {
		name := unquoted(mtlOptionsAfter.ReplaceAllString(mtlOptions.ReplaceAllString(texture.value, ""), "$1"))
		// What has no extension is a switch, as in "map_aat on", or a placeholder.
		if hasExtension.MatchString(name) {
			c.addPages(Fail, text{name, texture.line})
		}
	}
}

func unquoted(name string) string { return strings.Trim(strings.TrimSpace(name), `"`) }
