package console

import (
	"maps"
	"strings"
	"time"

	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/console/protocol"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/format/urlpath"
	"github.com/satchel/satchel/loader"
)

func describeProfile(p loader.Profile) protocol.Profile {
	return protocol.Profile{
		Language: p.Language, Quality: p.Quality, Platform: p.Platform, User: p.User,
		ClientVersion: p.ClientVersion, Variables: p.Variables, Time: p.Time, Qualities: p.Qualities,
	}
}

func (c *call) editProfile(edit func(*loader.Profile)) Answer {
	l := c.server.loader
	c.server.editing.Lock()
	defer c.server.editing.Unlock()
	p := l.Profile()
	edit(&p)
	err := l.SetProfile(p)
	return answer(describeProfile(l.Profile()), err)
}

// setVariable sets a field of the profile, or one of the game's own variables. An empty
// value removes it.
func setVariable(p *loader.Profile, name, value string) {
	name = urlpath.VariableName(name)
	fields := map[string]*string{
		"language": &p.Language, "quality": &p.Quality, "platform": &p.Platform, "user": &p.User, "client-version": &p.ClientVersion,
	}
	maps.DeleteFunc(p.Variables, func(other, _ string) bool { return urlpath.VariableName(other) == name })
	if field, ok := fields[name]; ok {
		*field = value
	} else if value != "" {
		if p.Variables == nil {
			p.Variables = map[string]string{}
		}
		p.Variables[name] = value
	}
}

func (c *call) profile() Answer {
	if len(c.Args) == 0 {
		return Succeeded(describeProfile(c.server.loader.Profile()))
	}
	for _, arg := range c.Args {
		name, value, ok := strings.Cut(arg, "=")
		if !ok || strings.TrimSpace(name) == "" {
			return c.misused("%q is not a setting: want one such as language=de, with no spaces", arg)
		}
		if urlpath.VariableName(name) == release.Quality {
			if err := c.server.checkQuality(strings.TrimSpace(value)); err != nil {
				return Failed(err)
			}
		}
	}
	return c.editProfile(func(p *loader.Profile) {
		for _, arg := range c.Args {
			name, value, _ := strings.Cut(arg, "=")
			setVariable(p, name, value)
		}
	})
}

func (c *call) arm() Answer {
	variable, arm := c.Args[0], strings.Join(c.Args[1:], "")
	if err := c.server.checkArm(variable, arm); err != nil {
		return Failed(err)
	}
	return c.editProfile(func(p *loader.Profile) { setVariable(p, variable, arm) })
}

func (c *call) date() Answer {
	if strings.EqualFold(c.Args[0], "now") {
		return c.editProfile(func(p *loader.Profile) { p.Time = time.Time{} })
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Replace(strings.ToUpper(c.Args[0]), " ", "T", 1)); err == nil {
			return c.editProfile(func(p *loader.Profile) { p.Time = t.UTC() })
		}
	}
	return c.misused("%q is not a date: want one such as 2027-12-24 or 2027-12-24T18:00+01:00", c.Args[0])
}

func (c *call) offline() Answer {
	var offline bool
	switch strings.ToLower(strings.Join(c.Args, "")) {
	case "", "on", "true", "yes":
		offline = true
	case "off", "false", "no":
	default:
		return c.misused("%q is neither on nor off", c.Args[0])
	}
	c.server.loader.SetOffline(offline)
	return Succeeded(protocol.Network{Offline: &offline})
}

func (c *call) throttle() Answer {
	var rate int64
	if text := strings.Join(c.Args, " "); !strings.EqualFold(text, "off") {
		var err error
		if rate, err = units.ParseBytes(text); err != nil {
			return c.misused("%v", err)
		}
	}
	c.server.loader.SetBandwidth(rate)
	return Succeeded(protocol.Network{BytesPerSecond: &rate})
}

func (c *call) refresh() Answer {
	l := c.server.loader
	before, _ := l.Index()
	err := l.Refresh(c.ctx)
	after, ok := l.Index()
	return answer(protocol.Refreshed{Changed: after.ID != before.ID, Index: present(after, ok), Pending: present(l.PendingIndex())}, err)
}
