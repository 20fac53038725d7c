package ebitenasset

import (
	"bytes"
	"fmt"

	"github.com/hajimehoshi/ebiten/v2/text/v2"

	"github.com/satchel/satchel/internal/client/handles"
	"github.com/satchel/satchel/internal/format/media"
	"github.com/satchel/satchel/loader"
)

// Font decodes a TrueType, OpenType or WOFF font, for a [text.GoTextFace] of any size. Of a
// collection, such as a .ttc file, it decodes the first font.
var Font = loader.Decoder[*text.GoTextFaceSource](handles.Lazy(newFontDecoder))

func newFontDecoder() handles.Typed[*text.GoTextFaceSource] {
	return newDecoder(loader.Phases[*text.GoTextFaceSource, *text.GoTextFaceSource]{Decode: decodeFont})
}

func decodeFont(src *loader.Source) (*text.GoTextFaceSource, error) {
	data, err := media.FirstFont(src, src.Size()) // the font may keep its reader, and src ends with this call
	if err != nil {
		return nil, err
	}
	fonts, err := text.NewGoTextFaceSourcesFromCollection(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("decoding a TrueType or OpenType font: %w", err)
	}
	return fonts[0], nil
}
