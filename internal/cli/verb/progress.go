package verb

import (
	"fmt"
	"os"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/satchel/satchel/internal/base/units"
)

// A Bar shows progress on stderr if that is a terminal, and otherwise nothing.
// A nil Bar shows nothing. It is safe for concurrent use.
type Bar struct {
	progress *mpb.Progress
	bar      *mpb.Bar
}

// NewBar starts a bar that counts bytes, or else files. The caller must Close it.
func NewBar(label string, countsBytes bool) *Bar {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return nil
	}
	counts := decor.Any(func(s decor.Statistics) string {
		if countsBytes {
			return units.Bytes(s.Current) + " / " + units.Bytes(s.Total)
		}
		return fmt.Sprintf("%d / %d files", s.Current, s.Total)
	})
	p := mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(40))
	return &Bar{p, p.AddBar(0,
		mpb.PrependDecorators(decor.Name(label)),
		mpb.AppendDecorators(decor.Percentage(decor.WC{W: 5, C: decor.DindentRight}), counts))}
}

// Set moves the bar.
func (b *Bar) Set(done, total int64) {
	if b != nil {
		b.bar.SetTotal(total, false)
		b.bar.SetCurrent(done)
	}
}

// Close removes the bar from the screen.
func (b *Bar) Close() {
	if b != nil {
		b.bar.Abort(true)
		b.progress.Wait()
	}
}
