package transport_test

import (
	"bytes"
	"compress/gzip"
	"testing"

	lt "github.com/satchel/satchel/loader/loadertest"
	"github.com/satchel/satchel/transport"
)

func gzipped(data []byte) []byte {
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	_, _ = z.Write(data)
	_ = z.Close()
	return packed.Bytes()
}

func TestContentEncodings(t *testing.T) {
	o, c := setUp(t)
	packed := gzipped(file)
	o.Put("save.gz", packed)
	o.Always(lt.AnyPath, lt.Header("Content-Encoding", "gzip"))
	mustGet(t, c, transport.Request{URL: o.URL("save.gz"), Size: int64(len(packed))}, packed)
	mustGet(t, c, transport.Request{URL: o.URL("save.gz"), Size: fileSize}, file)
	_ = mustFail(t, c, transport.Request{URL: o.URL("f")}, nil)
	o.Script("save.gz", lt.Combine(lt.Header("Content-Encoding", "gzip"), lt.Flip(500)))
	_ = mustFail(t, c, transport.Request{URL: o.URL("save.gz"), Size: fileSize}, transport.ErrMismatch)

	o.Script("f", lt.Header("Content-Encoding", "br"), lt.Header("Content-Encoding", "UTF-8"))
	_ = mustFail(t, c, transport.Request{URL: o.URL("f")}, nil)
	mustGet(t, c, transport.Request{URL: o.URL("f")}, file)
}

func TestAGzipFileArrivesAsItIsFromAHostThatLabelsItGzip(t *testing.T) {
	o, c := setUp(t)
	label := lt.Header("Content-Encoding", "gzip")
	for _, content := range [][]byte{gzipped([]byte("a small map")), gzipped(file)} {
		size := int64(len(content))
		o.Put("object", content)
		o.Put("map.GZ", content)
		object := transport.Request{URL: o.URL("object"), Size: size, Verified: true}
		o.Always(lt.AnyPath, label)
		mustGet(t, c, object, content)
		o.Script("object", lt.Combine(label, lt.Cut(size/2)))
		mustGet(t, c, object, content)
		object.Offset, object.Length = 5, 10
		mustGet(t, c, object, content[5:15])

		for _, fault := range (faults{label, lt.Combine(label, lt.Chunked()), lt.Gzip(), lt.Combine(lt.Gzip(), lt.Chunked())}) {
			o.Always(lt.AnyPath, fault)
			mustGet(t, c, transport.Request{URL: o.URL("map.GZ")}, content)
			mustGet(t, c, transport.Request{URL: o.URL("map.GZ"), Size: size}, content)
		}
	}
}

func TestATextThatCompressesToItsOwnSizeIsDecoded(t *testing.T) {
	text := []byte("a")
	for len(gzipped(text)) > len(text) {
		text = append(text, 'a')
	}
	o, c := setUp(t)
	o.Put("f", text)
	o.Always("f", lt.Gzip())
	mustGet(t, c, transport.Request{URL: o.URL("f"), Size: int64(len(text))}, text)
	if sent := o.BodyBytes("f"); sent != int64(len(text)) {
		t.Errorf("the sizes were meant to be equal: %d and %d", sent, len(text))
	}
}
