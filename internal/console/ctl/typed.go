package ctl

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/satchel/satchel/internal/console/protocol"
)

// Call runs a command that has no payload, and decodes its result. Package protocol has
// the types for the built-in ones.
func Call[Result any](ctx context.Context, c *Client, name string, args ...string) (result Result, err error) {
	body, err := c.Do(ctx, Request{Name: name, Args: args})
	if err != nil {
		return result, err
	}
	if err := json.Unmarshal(body, &result); err != nil {
		return result, fmt.Errorf("read the result of %s: %w", name, err)
	}
	return result, nil
}

// Status returns the game's counters, cache use, profile and index.
func (c *Client) Status(ctx context.Context) (protocol.Status, error) {
	return Call[protocol.Status](ctx, c, "status")
}

// SetVariable sets "language", "quality" or another variable, and returns the new profile.
func (c *Client) SetVariable(ctx context.Context, name, value string) (protocol.Profile, error) {
	return Call[protocol.Profile](ctx, c, "profile", name+"="+value)
}

// SetOffline cuts the game's loader off from the network, or ends that.
func (c *Client) SetOffline(ctx context.Context, offline bool) error {
	state := "off"
	if offline {
		state = "on"
	}
	_, err := Call[protocol.Network](ctx, c, "offline", state)
	return err
}

// Events hands f the game's recent requests and then new ones as they happen, until ctx
// ends, f fails or the game goes. The first batch comes at once, even if it is empty.
// Events opens a connection of its own, so c is free for other commands meanwhile.
func (c *Client) Events(ctx context.Context, f func(protocol.Events) error) error {
	own, err := Dial(ctx, c.Game.Address, c.options)
	if err != nil {
		return err
	}
	defer own.Close()
	_, err = own.Do(ctx, Request{Name: "events", Event: func(body json.RawMessage) error {
		var batch protocol.Events
		if err := json.Unmarshal(body, &batch); err != nil {
			return fmt.Errorf("read a batch of events: %w", err)
		}
		return f(batch)
	}})
	return err
}
