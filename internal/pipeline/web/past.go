package web

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// recordPath is where a site has its record. The name is not hidden, so that every host serves it.
const recordPath = "satchel-web.json"

// A record is what a build leaves for the next one. Its lists have the latest first.
type record struct {
	ID       string        `json:"id"`
	Programs []pastProgram `json:"programs"`

	Channels []string      `json:"channels,omitempty"` // whose heads are in the content
	Replaced []pastRelease `json:"replaced,omitempty"`
}

type pastProgram struct {
	outline
	Baked []release.Digest `json:"baked,omitempty"` // the indexes in it
}

type pastRelease struct {
	Channel string          `json:"channel"`
	Ranges  []release.Range `json:"ranges"`
}

// A past is the site that a build replaces.
type past struct {
	record
	site, content destination.Reader
}

var (
	programName = regexp.MustCompile(`^game-[0-9a-f]{16}\.wasm$`)

	// pageInAddress matches the page's name, and what follows it in an address from a browser.
	pageInAddress = regexp.MustCompile(`\bindex\.html([?#]|$)`)
)

// readPast returns an empty record for a site that has none.
func readPast(ctx context.Context, o Options) (*past, error) {
	site, err := destination.ParseLocation(cmp.Or(pageInAddress.ReplaceAllString(o.Base, "$1"), o.Out))
	if err != nil {
		return nil, err
	}
	content := destination.Location{Folder: filepath.Join(site.Folder, ContentFolder)}
	if site.URL != nil {
		content = destination.Location{URL: site.URL.JoinPath(ContentFolder)}
	}
	p := new(past)
	if p.site, err = site.Reader(); err != nil {
		return nil, err
	}
	if p.content, err = content.Reader(); err != nil {
		return nil, err
	}
	data, err := readSmall(ctx, p.site, recordPath)
	if errors.Is(err, fs.ErrNotExist) {
		return p, nil
	} else if err != nil {
		return nil, fmt.Errorf("read the earlier build at %s: %w", p.site, err)
	}
	if err := cmp.Or(json.Unmarshal(data, &p.record), p.check()); err != nil {
		return nil, fmt.Errorf("%s at %s is damaged: delete it, and returning players download the whole program once: %w", recordPath, p.site, err)
	}
	return p, nil
}

// check makes sure of the names that become those of files.
func (r *record) check() (err error) {
	if i := slices.IndexFunc(r.Programs, func(p pastProgram) bool { return !programName.MatchString(p.Name) }); i >= 0 {
		return fmt.Errorf("%q is not the name of a program", r.Programs[i].Name)
	}
	for _, channel := range r.Channels {
		err = cmp.Or(err, destination.CheckChannel(channel))
	}
	return err
}
