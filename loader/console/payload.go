package console

import (
	"context"
	"io"
	"time"

	"github.com/satchel/satchel/internal/console/protocol"
)

// An upload leads data packets from the connection's reader to a command. The pipe
// has no buffer, so a tool can send no faster than the command reads.
type upload struct {
	left int64
	pipe *io.PipeWriter
}

// take hands on one data packet. A nil upload expects none.
func (u *upload) take(body []byte) error {
	if u == nil {
		return protocol.CheckData(body, 0)
	}
	if err := protocol.CheckData(body, u.left); err != nil {
		return err
	}
	_, _ = u.pipe.Write(body) // what the command no longer wants is dropped
	u.left -= int64(len(body))
	if u.left == 0 {
		u.pipe.Close()
	}
	return nil
}

// receive carries out an answer of NeedsData, and returns the one that follows.
func (c *call) receive(a Answer) Answer {
	if c.Total == nil {
		return Failed(protocol.Errorf(protocol.Usage, "%s needs data, and none was offered: give it a file", c.Name))
	}
	total := *c.Total
	r, w := io.Pipe()
	defer r.Close()
	if total == 0 {
		w.Close()
	}
	stop := context.AfterFunc(c.ctx, func() { w.CloseWithError(c.ctx.Err()) })
	defer stop()
	c.tool.mu.Lock()
	c.tool.upload = &upload{total, w}
	c.tool.mu.Unlock()
	if err := c.tool.send(protocol.Encode(protocol.NeedsData{Total: total})); err != nil {
		return Failed(err)
	}

	stalled := time.AfterFunc(c.server.stallTime, func() {
		c.tool.refuse(protocol.Errorf(protocol.Stalled, "no data came for %v", c.server.stallTime))
		c.tool.conn.Close()
	})
	stalled.Stop()
	next, err := a.receive(c.ctx, watchedReader{r, stalled, c.server.stallTime}, total)
	r.Close()
	if err == nil {
		err = c.ctx.Err() // receive may have overlooked that its data was cut short
	}
	if err != nil {
		return Failed(err)
	}
	return c.execute(next)
}

// A watchedReader runs a timer while it waits.
type watchedReader struct {
	r     io.Reader
	timer *time.Timer
	limit time.Duration
}

func (w watchedReader) Read(p []byte) (int, error) {
	w.timer.Reset(w.limit)
	defer w.timer.Stop()
	return w.r.Read(p)
}

// transmit carries out an answer of HasData.
func (c *call) transmit(a Answer) error {
	if err := c.tool.send(protocol.Encode(protocol.HasData{Total: a.total})); err != nil {
		return err
	}
	return protocol.SendPayload(a.data, a.total, func(packet []byte) error {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		return c.tool.send(packet)
	})
}
