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
	Games   []game `json:"games"`
	Problem string `json:"problem,omitempty"`
}

// A game is one that the page may connect to.
type game struct {
	ctl.Game
	Named   bool   `json:"named"` // by Options.Game
	Content origin `json:"content"`
}

// An origin says where a game's index came from.
type origin string

const (
	fromHere      origin = "here"
	fromElsewhere origin = "elsewhere"
	fromNowhere   origin = "none" // it has no index yet, or did not answer
)

func (in *inspector) serveGames(w http.ResponseWriter, r *http.Request) {
	found, err := []ctl.Game{{Address: in.Game}}, error(nil)
	if in.Game == "" {
		found, err = ctl.Discover(r.Context())
	}
	list := gameList{Games: []game{}}
	for _, g := range found {
		described, askErr := in.describeGame(r.Context(), g)
		if askErr == nil {
			list.Games = append(list.Games, described)
		} else if in.Game != "" { // one that was discovered has just ended
			err = askErr
		}
	}
	if err != nil {
		list.Problem = err.Error()
	}
	reply(w, list)
}

func (in *inspector) describeGame(ctx context.Context, found ctl.Game) (game, error) {
	g := game{Game: found, Named: in.Game != "", Content: fromNowhere}
	if found.Problem != "" {
		return g, nil
	}
	c, err := in.dial(ctx, found.Address)
	if err != nil {
		return g, err
	}
	defer c.Close()
	g.Name, g.PID = c.Game.Name, c.Game.PID
	status, err := ctl.Call[protocol.Status](ctx, c, "status")
	switch {
	case err != nil:
		g.Problem = err.Error()
	case status.Index == nil:
	case in.Server.HasServed(status.Index.Sequence), status.Pending != nil && in.Server.HasServed(status.Pending.Sequence):
		g.Content = fromHere
	default:
		g.Content = fromElsewhere
	}
	return g, nil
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
	var sending sync.Mutex // held while a message is written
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
				status.Profile.Language = languageTag(status.Profile.Language)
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

type playThrough struct {
	Used   protocol.List[protocol.Concept] `json:"used"`
	Unused protocol.List[protocol.Concept] `json:"unused"`
}

func (in *inspector) servePlayThrough(w http.ResponseWriter, r *http.Request) {
	var report playThrough
	c, err := in.dial(r.Context(), r.FormValue("address"))
	if err == nil {
		defer c.Close()
		report.Used, err = ctl.Call[protocol.List[protocol.Concept]](r.Context(), c, "list", "used")
	}
	if err == nil {
		report.Unused, err = ctl.Call[protocol.List[protocol.Concept]](r.Context(), c, "list", "unused")
	}
	if refusal, ok := errors.AsType[*protocol.Error](err); ok && refusal.Code == protocol.Usage {
		err = errors.New("this game was built with a version of Satchel whose play-through this page cannot read: update it")
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	reply(w, report)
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
