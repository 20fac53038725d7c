package webtest

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/text/unicode/norm"

	"github.com/satchel/satchel/internal/base/lean"
)

func TestTheBrowserNormalizesAsGoDoes(t *testing.T) {
	for _, text := range []string{"", "plain", "caf\u00e9", "cafe\u0301", "\u0301a", "\ufeffmark", "\uff21\uff42", "\u1112\u1161\u11ab\ud55c", "\u212b\ufb01", "\U0001d15e", "bad\xff"} {
		for ours, gos := range map[lean.Form]norm.Form{lean.NFC: norm.NFC, lean.NFD: norm.NFD, lean.NFKC: norm.NFKC} {
			if got, want := ours.String(text), gos.String(text); got != want || string(ours.Bytes([]byte(text))) != want {
				t.Errorf("form %d of %+q is %+q, want %+q", ours, text, got, want)
			}
		}
	}
}

func TestTheLeanSortsGiveWhatGosDo(t *testing.T) {
	numbers, byTens := rand.New(rand.NewPCG(1, 2)).Perm(500), func(a, b int) int { return cmp.Compare(a/10, b/10) }
	want := slices.SortedStableFunc(slices.Values(numbers), byTens)
	if lean.SortStableFunc(numbers, byTens); !slices.Equal(numbers, want) {
		t.Error("the stable sort differs")
	}
	if lean.SortFunc(numbers, cmp.Compare); !slices.IsSorted(numbers) {
		t.Error("the sort does not")
	}
}
