package inspector

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satchel/satchel/internal/console/ctl"
	"github.com/satchel/satchel/internal/console/protocol"
	"github.com/satchel/satchel/internal/console/socket"
	"github.com/satchel/satchel/internal/format/release"
)

const (
	statusEvery = 500 * time.Millisecond
	maxSwitch   = 4 << 10
)

type gameList struct {
	Games   []ctl.Game `json:"games"`
	Problem string     `json:"problem,omitempty"`
}

func (in *inspector) serveGames(w http.ResponseWriter, r *http.Request) {
	list, err := gameList{}, error(nil)
	if in.Game == "" {
		list.Games, err = ctl.Discover(r.Context())
	} else if c, dialErr := in.dial(r.Context(), in.Game); dialErr != nil {
		err = dialErr
	} else {
		list.Games = []ctl.Game{{Name: c.Game.Name, PID: c.Game.PID, Address: in.Game}}
		_ = c.Close()
	}
	list.Games = append([]ctl.Game{}, list.Games...)
	if err != nil {
		list.Problem = err.Error()
	}
	reply(w, list)
}

// dial connects to a game that the inspector offers, and to no other address.
func (in *inspector) dial(ctx context.Context, address string) (*ctl.Client, error) {
	offered := address == in.Game
	if in.Game == "" {
		endpoints, err := socket.List()
		if err != nil {
			return nil, err
		}
		offered = slices.ContainsFunc(endpoints, func(e socket.Endpoint) bool { return e.Address == address })
	}
	if !offered {
		return nil, errors.New("that game is not running")
	}
	return ctl.Dial(ctx, address, ctl.Options{Token: in.Token})
}

// An update is one message of a game's stream. One of its fields is set.
type update struct {
	Status   *protocol.Status `json:"status,omitempty"`
	Requests *protocol.Events `json:"requests,omitempty"`
}

// streamGame sends a game's requests and status as server-sent events, until either side goes.
func (in *inspector) streamGame(w http.ResponseWriter, r *http.Request) {
	c, err := in.dial(r.Context(), r.FormValue("address"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer c.Close()
	w.Header().Set("Content-Type", "text/event-stream")
	var sending sync.Mutex
	send := func(u update) error {
		data, err := json.Marshal(u)
		if err != nil {
			return err
		}
		sending.Lock()
		defer sending.Unlock()
		_, err = fmt.Fprintf(w, "data: %s\n\n", data)
		return errors.Join(err, http.NewResponseController(w).Flush())
	}
	group, ctx := errgroup.WithContext(r.Context())
	group.Go(func() error {
		return c.Events(ctx, func(events protocol.Events) error { return send(update{Requests: &events}) })
	})
	group.Go(func() error {
		for tick := time.Tick(statusEvery); ; {
			status, err := ctl.Call[protocol.Status](ctx, c, "status")
			if err == nil {
				err = send(update{Status: &status})
			}
			if err != nil {
				return err
			}
			select {
			case <-tick:
			case <-ctx.Done():
				return nil
			}
		}
	})
	_ = group.Wait() // whatever ended the stream, the page then looks for games again
}

// A change is one of the page's switches being set.
type change struct {
	Address string `json:"address"`
	Switch  string `json:"switch"`
	Value   string `json:"value"`
}

func (in *inspector) switchGame(w http.ResponseWriter, r *http.Request) {
	var want change
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxSwitch)).Decode(&want)
	isVariable := want.Switch == release.Language || want.Switch == release.Quality
	if isOffline := want.Switch == "offline" && (want.Value == "on" || want.Value == "off"); err != nil || !isVariable && !isOffline {
		http.Error(w, "want a switch of language, quality, or offline with on or off", http.StatusBadRequest)
		return
	}
	c, err := in.dial(r.Context(), want.Address)
	if err == nil {
		defer c.Close()
		if isVariable {
			_, err = ctl.Call[protocol.Profile](r.Context(), c, "profile", want.Switch+"="+want.Value)
		} else {
			_, err = ctl.Call[protocol.Network](r.Context(), c, "offline", want.Value)
		}
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}
