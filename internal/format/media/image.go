package media

import (
	"errors"
	"fmt"
	"image"
	_ "image/gif" // registers the format
	"image/jpeg"
	_ "image/png" // registers the format
	"io"
	"strings"

	_ "golang.org/x/image/webp" // registers the format
)

// The largest image, in pixels: 256 MiB once decoded.
const (
	maxImageSide   = 16384
	maxImagePixels = 8192 * 8192
)

const imageAdvice = "save it as PNG, JPEG or WebP"

var (
	// ErrTooLarge means that an image or a sound is beyond a limit.
	ErrTooLarge = errors.New("too large")

	// ErrAnimatedWebP is for an image that is [Image.Animated].
	ErrAnimatedWebP = errors.New("ebitenasset cannot decode an animated WebP: save its frames as one sprite sheet")
)

var otherImages = []signature{
	{4, "ftypavi", "AVIF"},
	{4, "ftyp", "HEIF"},
	{0, "\xff\x0a", "JPEG XL"},
	{4, "JXL ", "JPEG XL"},
	{0, "BM", "BMP"},
	{0, "qoif", "QOI"},
	{0, "8BPS", "a Photoshop document"},
}

// An Image is what the start of an image file says of it.
type Image struct {
	Format string // as package image names it, such as "png"
	Size   image.Point

	// Animated marks an animated WebP. A browser decodes its first frame, but Go cannot.
	Animated bool
}

// ReadImage reads an image's header. It refuses an oversized image before any memory is
// set aside for it.
func ReadImage(file io.ReaderAt, size int64) (Image, error) {
	start, err := bytesAt(file, 0, signatureBytes)
	if err != nil {
		return Image{}, err
	}
	c, format, err := image.DecodeConfig(io.NewSectionReader(file, 0, size))
	other := identify(start, otherImages)
	switch {
	case errors.Is(err, image.ErrFormat) && other != "":
		return Image{}, fmt.Errorf("%w: %w", err, unsupported(other, imageAdvice))
	case errors.Is(err, image.ErrFormat):
		return Image{}, fmt.Errorf("%w: not a PNG, JPEG, GIF or WebP image: %s", err, imageAdvice)
	case errors.As(err, new(jpeg.UnsupportedError)) && strings.Contains(err.Error(), "subsampling"):
		return Image{}, fmt.Errorf("%w: %w", err, unsupported("this kind of JPEG", "save it with 4:2:0 or 4:4:4 subsampling"))
	case errors.As(err, new(jpeg.UnsupportedError)):
		return Image{}, fmt.Errorf("%w: %w", err, unsupported("this kind of JPEG", "save it with 8 bits a channel and no arithmetic coding"))
	case err != nil:
		return Image{}, fmt.Errorf("reading an image's header: %w", err)
	case c.Width <= 0 || c.Height <= 0:
		return Image{}, fmt.Errorf("an image of %dx%d has no pixels", c.Width, c.Height)
	case max(c.Width, c.Height) > maxImageSide || c.Width*c.Height > maxImagePixels:
		return Image{}, fmt.Errorf("an image of %dx%d is %w: the limit is %d a side and 8192x8192 in all; scale it down or split it",
			c.Width, c.Height, ErrTooLarge, maxImageSide)
	}
	const animationFlag = 1 << 1
	animated := string(start[8:16]) == "WEBPVP8X" && start[20]&animationFlag != 0
	return Image{format, image.Pt(c.Width, c.Height), animated}, nil
}

// DecodeImage decodes a file whose header states that many pixels. The image lies within them.
func DecodeImage(file io.ReaderAt, size int64, pixels image.Point) (image.Image, error) {
	img, _, err := image.Decode(io.NewSectionReader(file, 0, size))
	if errors.As(err, new(jpeg.FormatError)) {
		img, err = decodeWithoutRestarts(file, size, err)
	}
	if canvas := (image.Rectangle{Max: pixels}); err == nil && !img.Bounds().In(canvas) {
		return nil, fmt.Errorf("its pixels cover %v, but its header says %v", img.Bounds(), canvas)
	}
	return img, err
}
