package locate

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/satchel/satchel/transport"
)

var errPortal = fmt.Errorf("%w: even the index comes as a web page, as from a captive portal", transport.ErrIntercepted)

// portalCheckLasts is how long one answer of a portalCheck serves.
const portalCheckLasts = 5 * time.Second

// A portalCheck tells a captive portal from a host that sends a page for each missing file.
// It asks for the index, which the real host has.
type portalCheck struct {
	indexURL string

	asking    *semaphore.Weighted // held across the request; guards the fields below
	portal    bool
	checkedAt time.Time
}

func (l *Locator) isBehindPortal() bool {
	c, ctx := &l.portal, l.group.Context()
	if err := c.asking.Acquire(ctx, 1); err != nil {
		return false
	}
	defer c.asking.Release(1)
	if time.Since(c.checkedAt) > portalCheckLasts {
		stream, err := l.client.Open(ctx, transport.Request{URL: c.indexURL, Fresh: true, NoHTML: true, Attempts: 1})
		if err == nil {
			_ = stream.Close() // its start has shown that it is no page
		}
		c.portal, c.checkedAt = errors.Is(err, transport.ErrIntercepted), time.Now()
	}
	return c.portal
}
