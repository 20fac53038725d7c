package references

import (
	"bytes"
	"encoding/binary"
	"html"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/satchel/satchel/internal/base/textfile"
)

// addPages notes the images of a sprite sheet or a bitmap font. Exporters may write the
// path that an image had on the artist's machine. Games then look beside the sheet.
func (c *collector) addPages(pages ...text) {
	for _, page := range pages {
		kind := Ref{IfMissing: Warn}
		if IsAbs(page.value) {
			kind.Written, page.value = page.value, path.Base(slashed(page.value))
		}
		c.add(kind, page)
	}
}

// sheetObject reads the JSON of Aseprite and of TexturePacker.
func (c *collector) sheetObject(o object) {
	if o.isAt("meta") || o.isAt("textures") {
		c.addPages(slices.Concat(o.texts["image"], o.texts["normalMap"], o.texts["related_multi_packs"])...)
	}
}

// fontObject reads BMFont's JSON form.
func (c *collector) fontObject(o object) {
	if len(o.under) == 0 && o.has["common"] {
		c.addPages(o.texts["pages"]...)
	}
}

// atlasElement reads the XML of TexturePacker and of BMFont.
func (c *collector) atlasElement(e element) {
	switch e.Name.Local {
	case "TextureAtlas":
		c.addPages(e.attribute("imagePath"))
	case "page":
		c.addPages(e.attribute("file"))
	}
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func linesOf(data []byte) []string { return strings.Split(lineEnds.Replace(string(data)), "\n") }

// readAtlas reads the text form of Spine and libGDX. A page's name starts each paragraph.
func (c *collector) readAtlas(data []byte) {
	starts := true
	for i, line := range linesOf(data) {
		if line = strings.TrimSpace(line); starts && hasExtension.MatchString(line) {
			c.addPages(text{line, i + 1})
		}
		starts = line == ""
	}
}

var plistPage = regexp.MustCompile(`<key>(?:realT|t)extureFileName</key>\s*<string>([^<]*)</string>`)

// readPlist reads the sheets of Cocos2d.
func (c *collector) readPlist(data []byte) {
	for _, at := range plistPage.FindAllSubmatchIndex(data, 2) {
		c.addPages(text{html.UnescapeString(string(data[at[2]:at[3]])), textfile.Line(data, at[2])})
	}
}

var fontPage = regexp.MustCompile(`^\s*page\s.*?\bfile=(?:"([^"]*)"|(\S+))`)

// readFont reads BMFont's text and binary forms.
func (c *collector) readFont(data []byte) {
	if blocks, isBinary := bytes.CutPrefix(data, []byte("BMF\x03")); isBinary {
		c.readFontBlocks(blocks)
		return
	}
	for i, line := range linesOf(data) {
		if m := fontPage.FindStringSubmatch(line); m != nil {
			c.addPages(text{m[1] + m[2], i + 1})
		}
	}
}

func (c *collector) readFontBlocks(blocks []byte) {
	const header, pagesBlock = 5, 3 // a block starts with its kind and its length
	for len(blocks) >= header {
		end := min(header+uint64(binary.LittleEndian.Uint32(blocks[1:])), uint64(len(blocks)))
		if blocks[0] == pagesBlock {
			for name := range bytes.SplitSeq(blocks[header:end], []byte{0}) {
				c.addPages(text{string(name), 1})
			}
		}
		blocks = blocks[end:]
	}
}
