package release

import (
	"strings"
	"testing"
)

func TestAHeadOverTheLimitIsKnownAsOneAndItsSizeIsNamed(t *testing.T) {
	head := `{"format": 1, "channel": "live", "indexes": []}`
	data := []byte(head + strings.Repeat(" ", MaxHeadSize+1-len(head)))
	if _, err := DecodeHead(data); !LooksLikeHead(data) || err == nil || !strings.Contains(err.Error(), "has 1048577 bytes") {
		t.Errorf("LooksLikeHead is %v, and the error %v", LooksLikeHead(data), err)
	}
	if LooksLikeHead([]byte(`{"format": 1, "concepts": [{"name": "indexes"}]}` + strings.Repeat(" ", MaxHeadSize))) {
		t.Error("an index was taken for a head")
	}
}
