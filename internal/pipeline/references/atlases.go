package references

import (
	"bytes"
	"encoding/binary"
	"path"
	"regexp"
	"slices"
	"strings"
)

// addPages notes the images of a sprite sheet or a bitmap font. Exporters may write the
// path that an image had on the artist's machine. Games then look beside the sheet.
func (c *collector) addPages(pages ...text) {
	for _, page := range pages {
		if slashed := strings.ReplaceAll(page.value, `\`, "/"); IsAbs(slashed) {
			page.value = path.Base(slashed)
		}
		c.add(Ref{IfMissing: Warn}, page)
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

var fontPage = regexp.MustCompile(`^\s*page\s.*?\bfile=(?:"([^"]*)"|(\S+))`)

// readFont reads BMFont's text and binary forms.
func (c *collector) readFont(data []byte) {
	if blocks, isBinary := bytes.CutPrefix(data, []byte("BMF\x03")); isBinary {
		c.readFontBlocks(blocks)
		return
	}
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if m := fontPage.FindSubmatch(line); m != nil {
			c.addPages(text{string(m[1]) + string(m[2]), number})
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
