package ctl

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/console/protocol"
)

// cancelTimeout is how long a cancelled command has to answer before the client hangs up.
const cancelTimeout = 3 * time.Second

// A pendingCommand is a command that has been sent and has no last answer yet. The caller's
// goroutine reads, and one other writes, so that an early failure stops an upload.
type pendingCommand struct {
	client  *Client
	request Request
	ctx     context.Context
	cancel  context.CancelCauseFunc

	wanted   chan struct{} // closed when the game asks for the data
	answered chan struct{}
	asked    bool

	announced       bool
	received, total int64
	reporting       sync.Mutex // held while Request.Progress runs
}

var errAnswered = errors.New("the command has been answered")

func exchange(ctx context.Context, c *Client, r Request) (json.RawMessage, error) {
	f := &pendingCommand{client: c, request: r, wanted: make(chan struct{}), answered: make(chan struct{})}
	f.ctx, f.cancel = context.WithCancelCause(ctx)
	defer f.cancel(nil)
	var writer sync.WaitGroup
	writer.Go(f.write)
	result, err := f.read()
	close(f.answered)
	stuck := time.AfterFunc(c.options.silence(), func() { c.Close() })
	writer.Wait()
	stuck.Stop()
	return result, err
}

func (f *pendingCommand) write() {
	select {
	case <-f.wanted:
		if err := f.upload(); err != nil && !errors.Is(err, errAnswered) {
			f.cancel(err)
		}
	case <-f.ctx.Done():
	case <-f.answered:
	}
	select {
	case <-f.answered:
	case <-f.ctx.Done():
		giveUp := time.AfterFunc(cancelTimeout, func() { f.client.Close() })
		defer giveUp.Stop()
		_ = f.client.write(protocol.Packet(protocol.KindCancel, nil)) // the reader sees a broken connection too
		<-f.answered
	}
}

func (f *pendingCommand) upload() error {
	var sent int64
	return protocol.SendPayload(f.request.In, f.request.InSize, func(packet []byte) error {
		select {
		case <-f.answered:
			return errAnswered
		case <-f.ctx.Done():
			return context.Cause(f.ctx)
		default:
		}
		if err := f.client.write(packet); err != nil {
			return err
		}
		sent += int64(len(packet) - protocol.HeaderSize)
		f.progress(sent, f.request.InSize)
		return nil
	})
}

func (f *pendingCommand) read() (json.RawMessage, error) {
	for {
		kind, body, err := f.client.read(protocol.FromGame)
		if err == nil {
			err = f.take(kind, body)
		}
		switch {
		case err != nil:
			if f.ctx.Err() != nil {
				err = context.Cause(f.ctx)
			}
			return nil, f.client.hangUp(err)
		case kind == protocol.KindFailed:
			refusal := failure(body)
			if refusal.Code.Fatal() {
				return nil, f.client.hangUp(refusal)
			}
			if f.ctx.Err() != nil {
				return nil, context.Cause(f.ctx)
			}
			return nil, refusal
		case kind == protocol.KindSucceeded:
			if f.ctx.Err() != nil && f.announced { // some of the data may have been dropped
				return nil, context.Cause(f.ctx)
			}
			return bytes.Clone(body), nil
		}
	}
}

// take checks a packet and acts on it. Its error ends the connection.
func (f *pendingCommand) take(kind protocol.Kind, body []byte) error {
	if (kind == protocol.KindSucceeded || kind == protocol.KindEvent) && !json.Valid(body) {
		return errors.New("the game sent an answer that is not JSON")
	}
	switch kind {
	case protocol.KindNeedsData:
		if f.asked || f.request.In == nil {
			return errors.New("the game asked for data that was not offered")
		}
		f.asked = true
		close(f.wanted)
	case protocol.KindHasData:
		var has protocol.HasData
		if err := protocol.Decode(body, &has); err != nil {
			return err
		}
		if f.announced || has.Total < 0 {
			return errors.New("the game announced data twice, or less than none")
		}
		f.announced, f.total = true, has.Total
		if f.request.Out == nil {
			f.cancel(ErrNoOut)
		} else if f.request.Announced != nil {
			f.request.Announced(has.Total)
		}
	case protocol.KindData:
		if err := protocol.CheckData(body, f.total-f.received); err != nil {
			return err
		}
		f.received += int64(len(body))
		if f.ctx.Err() == nil {
			if _, err := f.request.Out.Write(body); err != nil {
				f.cancel(err)
			}
			f.progress(f.received, f.total)
		}
	case protocol.KindEvent:
		if f.request.Event != nil && f.ctx.Err() == nil {
			if err := f.request.Event(bytes.Clone(body)); err != nil {
				f.cancel(err)
			}
		}
	case protocol.KindSucceeded:
		if f.received != f.total {
			return errors.New("the game sent less data than it declared")
		}
	}
	return nil
}

func (f *pendingCommand) progress(done, total int64) {
	if f.request.Progress != nil {
		f.reporting.Lock()
		defer f.reporting.Unlock()
		f.request.Progress(done, total)
	}
}
