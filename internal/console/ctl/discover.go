package ctl

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/satchel/satchel/internal/console/socket"
)

// A Game is a running game that has a console.
type Game struct {
	Name    string `json:"name"`
	PID     int    `json:"pid"`
	Address string `json:"address"`

	// Problem says why a game did not give its name: it may be stopped, or have no
	// connection to spare.
	Problem string `json:"problem,omitempty"`
}

// Discover returns this user's games on this machine, by process ID. It asks them
// all at once, and gives each about 2 seconds.
func Discover(ctx context.Context) ([]Game, error) {
	endpoints, err := socket.List()
	if err != nil {
		return nil, err
	}
	games := make([]Game, len(endpoints))
	var asking sync.WaitGroup
	for i, e := range endpoints {
		asking.Go(func() {
			if c, err := Dial(ctx, e.Address, Options{Patience: time.Second / 2}); err == nil {
				games[i] = c.Game
				c.Close()
			} else if !socket.IsAbsent(err) {
				games[i] = Game{PID: e.PID, Address: e.Address, Problem: err.Error()}
			}
		})
	}
	asking.Wait()
	games = slices.DeleteFunc(games, func(g Game) bool { return g.Address == "" })
	slices.SortStableFunc(games, func(a, b Game) int { return cmp.Compare(a.PID, b.PID) })
	return games, context.Cause(ctx)
}
