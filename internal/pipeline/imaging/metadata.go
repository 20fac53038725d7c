package imaging

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"iter"
	"slices"
)

// What a file says of how to show its pixels, their rotation and their colour space, goes into
// its tiers. The pixels are not turned or converted, so the tiers agree with the source both in
// a decoder that obeys this and in one that does not.

var be = binary.BigEndian

// pngChunks yields the type and the whole of each chunk.
func pngChunks(data []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for rest := data[len(pngSignature):]; len(rest) >= chunkFraming; {
			length, kind := uint64(be.Uint32(rest))+chunkFraming, string(rest[4:8])
			if kind == "IEND" || length > uint64(len(rest)) || !yield(kind, rest[:length]) {
				return
			}
			rest = rest[length:]
		}
	}
}

func hasChunk(data []byte, wanted string) bool {
	for kind := range pngChunks(data) {
		if kind == wanted {
			return true
		}
	}
	return false
}

// withPNGMetadata returns a tier, as package png wrote it, with the metadata of its source.
func withPNGMetadata(tier, source []byte) []byte {
	const hasColour, endOfHeader = 2, 33
	var kept []byte
	for kind, chunk := range pngChunks(source) {
		switch kind {
		case "gAMA", "cHRM", "sRGB", "cICP":
			kept = append(kept, chunk...)
		case "iCCP":
			if tier[pngColourType]&hasColour == source[pngColourType]&hasColour { // a profile is for grey or for colour
				kept = append(kept, chunk...)
			}
		case "eXIf":
			if exif := onlyOrientation(chunk[8 : len(chunk)-4]); exif != nil {
				body := append([]byte(kind), exif...)
				kept = be.AppendUint32(append(be.AppendUint32(kept, uint32(len(exif))), body...), crc32.ChecksumIEEE(body))
			}
		}
	}
	return slices.Insert(tier, endOfHeader, kept...)
}

// withJPEGMetadata is withPNGMetadata for a JPEG. A profile for CMYK is dropped, since the tier has other channels.
func withJPEGMetadata(tier, source []byte) []byte {
	const marker, app1, app2, startOfScan, exifHeader = 0xff, 0xe1, 0xe2, 0xda, "Exif\x00\x00"
	const iccHeader, iccColourSpace = "ICC_PROFILE\x00", 30
	var rotation, profile []byte
	cmyk := false
	for rest := source[2:]; len(rest) >= 4 && rest[0] == marker && rest[1] != startOfScan; {
		if rest[1] == marker { // padding
			rest = rest[1:]
			continue
		}
		end := min(2+max(2, int(be.Uint16(rest[2:]))), len(rest))
		body := rest[4:end]
		if tiff, isExif := bytes.CutPrefix(body, []byte(exifHeader)); isExif && rest[1] == app1 {
			if exif := onlyOrientation(tiff); exif != nil {
				rotation = slices.Concat([]byte{marker, app1, 0, byte(2 + len(exifHeader) + len(exif))}, []byte(exifHeader), exif)
			}
		} else if rest[1] == app2 && bytes.HasPrefix(body, []byte(iccHeader)) {
			cmyk = cmyk || profile == nil && bytes.HasPrefix(body[min(iccColourSpace, len(body)):], []byte("CMYK"))
			profile = append(profile, rest[:end]...)
		}
		rest = rest[end:]
	}
	if cmyk {
		profile = nil
	}
	return slices.Insert(tier, 2, append(rotation, profile...)...)
}

// onlyOrientation returns Exif data without all but its orientation, or nil if it has none.
// The rest is often larger than a tier, and gives the size of the source.
func onlyOrientation(tiff []byte) []byte {
	const header, entrySize, orientation = 8, 12, 0x0112
	if len(tiff) < header {
		return nil
	}
	var order binary.ByteOrder = be
	if tiff[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := tiff[min(uint64(order.Uint32(tiff[4:])), uint64(len(tiff)-2)):]
	for n, entries := order.Uint16(directory), directory[2:]; n > 0 && len(entries) >= entrySize; n, entries = n-1, entries[entrySize:] {
		if order.Uint16(entries) == orientation {
			exif := make([]byte, header+2+entrySize+4) // a directory of one entry, and no next one
			copy(exif, tiff[:4])
			order.PutUint32(exif[4:], header)
			order.PutUint16(exif[header:], 1)
			copy(exif[header+2:], entries[:entrySize])
			return exif
		}
	}
	return nil
}
