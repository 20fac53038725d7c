package references

import (
	"bytes"
	"cmp"
	"html"
	"path"
	"regexp"
	"strings"

	"howett.net/plist"

	"github.com/satchel/satchel/internal/base/textfile"
)

// plistSheet matches a dictionary of frames. Those of an animation are an array.
var plistSheet = regexp.MustCompile(`<key>frames</key>\s*<dict>\s*<key>[^<]*</key>\s*<dict`)

// readPlist reads the sheets and the particles of Cocos2d.
func (c *collector) readPlist(name string, data []byte) {
	if bytes.HasPrefix(data, []byte("bplist")) {
		data = plistAsXML(data)
	}
	page, written := plistString(data, "textureFileName"), plistString(data, "realTextureFileName")
	switch {
	case plistString(data, "textureImageData").value != "": // the file holds its image
		c.addPages(Ignore, page)
	case written.value != "" && written.value != page.value: // TexturePacker's name for one resolution, such as a-hd.png
		c.addPages(Fail, written)
	case page.value != "":
		c.addPages(Fail, page)
	case plistSheet.Match(data): // Cocos goes by the sheet's name, unless the game gives it an image
		c.addPages(Warn, cmp.Or(plistString(data, "image"), text{strings.TrimSuffix(path.Base(name), path.Ext(name)) + ".png", 1}))
	}
}

// plistAsXML returns a binary property list as one line of XML, or nothing if it is damaged.
func plistAsXML(data []byte) (xml []byte) {
	defer func() { _ = recover() }() // package plist panics at some damage
	var list any
	if _, err := plist.Unmarshal(data, &list); err == nil {
		xml, _ = plist.Marshal(list, plist.XMLFormat)
	}
	return bytes.ReplaceAll(xml, []byte("\n"), nil)
}

// plistString returns the text under a key of a property list, or none.
func plistString(data []byte, key string) text {
	at := regexp.MustCompile(`<key>` + key + `</key>\s*<(?:string|data)>([^<]*)</`).FindSubmatchIndex(data)
	if at == nil {
		return text{}
	}
	return text{strings.TrimSpace(html.UnescapeString(string(data[at[2]:at[3]]))), textfile.Line(data, at[2])}
}
