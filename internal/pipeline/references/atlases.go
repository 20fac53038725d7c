package references

import (
	"bytes"
	"encoding/binary"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"
)

// addPages notes the files of a sprite sheet, a bitmap font or a model. Exporters may write the
// path that one had on the artist's machine, which then stands for the file beside this one.
func (c *collector) addPages(ifMissing Severity, pages ...text) {
	for _, page := range pages {
		kind := Ref{IfMissing: ifMissing}
		if IsAbs(page.value) {
			kind.Written, page.value = page.value, path.Base(slashed(page.value))
		}
		c.add(kind, page)
	}
}

// sheetObject reads the JSON of Aseprite and of TexturePacker.
func (c *collector) sheetObject(o object) {
	if o.isAt("meta") || o.isAt("textures") {
		c.addPages(Warn, slices.Concat(o.texts["image"], o.texts["normalMap"], o.texts["related_multi_packs"])...)
	}
}

// fontObject reads BMFont's JSON form.
func (c *collector) fontObject(o object) {
	if len(o.under) == 0 && o.has["common"] {
		c.addPages(Warn, o.texts["pages"]...)
	}
}

// atlasElement reads the XML of TexturePacker and of BMFont.
func (c *collector) atlasElement(e element) {
	switch e.Name.Local {
	case "TextureAtlas":
		c.addPages(Warn, e.attribute("imagePath"))
	case "page":
		c.addPages(Warn, e.attribute("file"))
	}
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// linesOf yields a file's lines with their numbers. A binary file has none.
func linesOf(data []byte) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		if bytes.IndexByte(data, 0) >= 0 {
			return
		}
		number := 0
		for line := range strings.SplitSeq(lineEnds.Replace(string(data)), "\n") {
			if number++; !yield(number, line) {
				return
			}
		}
	}
}

var atlasField = regexp.MustCompile(`^\w+\s*:([^/\\]|$)`) // and not a path with a drive

// atlasStart tells libGDX's older .pack from the many other files of that extension.
var atlasStart = regexp.MustCompile(`^\s*[^\r\n\x00]+[\r\n]\s*(size|format|filter)\s*:`)

// readAtlas reads the text form of Spine and libGDX. A page's name starts each paragraph, but
// may follow the fields of the file's header.
func (c *collector) readAtlas(data []byte) {
	starts := true
	for number, line := range linesOf(data) {
		line = strings.TrimSpace(line)
		if starts && atlasField.MatchString(line) {
			continue
		}
		if starts && hasExtension.MatchString(line) {
			c.addPages(Fail, text{line, number})
		}
		starts = line == ""
	}
}

var fontPage = regexp.MustCompile(`^\s*page\s.*?\bfile=(?:"([^"]*)"|(\S+))`)

// readFont reads BMFont's text and binary forms.
func (c *collector) readFont(data []byte) {
	if blocks, isBinary := bytes.CutPrefix(data, []byte("BMF\x03")); isBinary {
		c.readFontBlocks(blocks)
		return
	}
	for number, line := range linesOf(data) {
		if m := fontPage.FindStringSubmatch(line); m != nil {
			c.addPages(Warn, text{m[1] + m[2], number})
		}
	}
}

func (c *collector) readFontBlocks(blocks []byte) {
	const header, pagesBlock = 5, 3 // a block starts with its kind and its length
	for len(blocks) >= header {
		end := min(header+uint64(binary.LittleEndian.Uint32(blocks[1:])), uint64(len(blocks)))
		if blocks[0] == pagesBlock {
			for name := range bytes.SplitSeq(blocks[header:end], []byte{0}) {
				c.addPages(Warn, text{string(name), 1})
			}
		}
		blocks = blocks[end:]
	}
}
