package keeping

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/format/release"
)

// Several players may take turns at one cache, each with their own variants of what is kept. An
// update must leave all of them able to play offline, so a record lists the recent ones.
const playersPrefix = "v1/players/"

const (
	// rememberFor and maxPlayers bound what updates download for players who have left.
	rememberFor = 30 * 24 * time.Hour
	maxPlayers  = 4

	// seenEvery saves most starts a write.
	seenEvery = 24 * time.Hour
)

// choices are the parts of a profile that choose between an index's variants. A profile's other
// variables may be secrets, and are not stored.
type choices struct {
	Language  string            `json:"language,omitempty"`
	Fallbacks []string          `json:"fallbacks,omitempty"`
	Quality   string            `json:"quality,omitempty"`
	Platform  string            `json:"platform,omitempty"`
	Variables map[string]string `json:"variables,omitempty"`
}

func (c choices) equal(other choices) bool { return reflect.DeepEqual(c, other) }

// sees returns a view's index as the player with these choices sees it, or nil for nil.
func (c choices) sees(v *view.View) *view.View {
	if v == nil {
		return nil
	}
	s := v.Setting
	p := &s.Profile
	p.Language, p.FallbackLanguages, p.Quality, p.Platform, p.Variables = c.Language, c.Fallbacks, c.Quality, c.Platform, c.Variables
	p.User, s.Earlier = "", nil
	return view.New(v.Snapshot, s)
}

func choicesOf(v *view.View) choices {
	p := v.Profile
	c := choices{Language: p.Language, Fallbacks: append([]string(nil), p.FallbackLanguages...), Quality: p.Quality, Platform: p.Platform}
	if p.User == "" && len(p.Variables) == 0 {
		return c
	}
	// A variable is a choice if a variant depends on it, and this player's value is not everyone's.
	anyone := c.sees(v).Resolver
	v.Closure(slices.Collect(v.Index.Concepts("")), func(variant index.Variant) {
		for name := range variant.When() {
			if value := v.Resolver.Variable(name); !release.IsStandard(name) && value != anyone.Variable(name) {
				if c.Variables == nil {
					c.Variables = map[string]string{}
				}
				c.Variables[name] = value
			}
		}
	})
	return c
}

type player struct {
	choices
	User string    `json:"user,omitempty"` // a hash
	Seen time.Time `json:"seen"`

	from *view.View
}

func decodePlayers(data []byte) (players []player) {
	_ = json.Unmarshal(data, &players) // without the record, there are none
	return slices.DeleteFunc(players, func(p player) bool { return time.Since(p.Seen) > rememberFor })
}

// with puts a player first in a list. One who has changed their choices, in this run or under the
// same user's name, is not another player.
func (p player) with(players []player, before choices) []player {
	players = slices.DeleteFunc(players, func(other player) bool {
		return other.equal(p.choices) || other.equal(before) || p.User != "" && other.User == p.User
	})
	return append([]player{p}, players[:min(len(players), maxPlayers-1)]...)
}

// notePlayer records who is playing. It needs k.protecting.
func (k *Keeper) notePlayer(v *view.View) error {
	last := k.player
	if last == nil || last.from != v {
		k.player = &player{choices: choicesOf(v), from: v}
		if v.Profile.User != "" {
			k.player.User = fmt.Sprintf("%.8x", sha256.Sum256([]byte(v.Profile.User)))
		}
	}
	me, before := *k.player, k.player.choices
	if last != nil && last.User == me.User {
		before = last.choices
	}
	known := slices.ContainsFunc(k.players(), func(p player) bool { return p.equal(me.choices) && time.Since(p.Seen) < seenEvery })
	if known && me.equal(before) {
		return nil
	}
	me.Seen = time.Now()
	return k.Cache.UpdateRecord(playersPrefix+k.Owner, func(old []byte) []byte {
		data, _ := json.Marshal(me.with(decodePlayers(old), before)) // it always encodes
		return data
	})
}

func (k *Keeper) players() []player {
	data, _ := k.Cache.Record(playersPrefix + k.Owner) // an unreadable one lists nobody
	return decodePlayers(data)
}

// otherPlayers needs k.protecting.
func (k *Keeper) otherPlayers() (others []choices) {
	for _, p := range k.players() {
		if k.player != nil && !p.equal(k.player.choices) {
			others = append(others, p.choices)
		}
	}
	return others
}
