package loader

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/derived"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/embedded"
	"github.com/satchel/satchel/internal/client/handles"
	"github.com/satchel/satchel/internal/client/indexes"
	"github.com/satchel/satchel/internal/client/keeping"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/overrides"
	"github.com/satchel/satchel/internal/client/page"
	"github.com/satchel/satchel/internal/client/realfiles"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/view"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/transport"
)

// Open starts a loader, and with it a search for a newer index. It reads the cache,
// and never waits for the network. The caller must Close the loader.
func Open(c Config) (*Loader, error) {
	l, err := open(c)
	if err != nil {
		return nil, fmt.Errorf("open the loader: %w", err)
	}
	return l, nil
}

func open(c Config) (*Loader, error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	profile := detected(c.Profile)
	source, url, err := c.indexSource(profile)
	if err != nil {
		return nil, err
	}
	var baked *embedded.Files
	if c.Baked != nil {
		if baked, err = embedded.Open(c.Baked, indexes.FileName(url)); err != nil {
			return nil, err
		}
	}
	client, err := c.newClient(url)
	if err != nil {
		return nil, err
	}
	log := cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	store, dir, err := c.openStore(source, log)
	if err != nil {
		client.Close()
		return nil, err
	}
	if err := keeping.CarryOver(store, source.Owners()); err != nil {
		log.Warn("what the game stored in another folder was not carried over", "error", err)
	}

	cores := cmp.Or(c.Workers, workers.DefaultWorkers())
	l := &Loader{
		group: workers.NewGroup(), pool: workers.NewPool(cores), client: client, cache: retention.Attach(store, dir), log: log,
		retryLimit: rate.NewLimiter(rate.Every(10*time.Second), 3), ownsStore: c.Store == nil, volatile: c.Store == nil && dir == "",
	}
	if cause := l.cache.ReadOnly(); cause != nil {
		l.volatile, c.Quota = true, l.cache.Quota(c.Quota)
		log.Warn("the cache cannot be written, so downloads stay in memory and will not last", "limit", c.Quota, "error", cause)
	}
	if l.volatile {
		dir = ""
	}
	l.overrides, l.files = overrides.New(c.Overrides, log), realfiles.NewArea(dir)
	if c.OnEvent != nil {
		l.deliverEvents(c.OnEvent)
	}
	l.downloads = download.NewQueue(download.Options{
		Host: client, Cache: l.cache, Group: l.group, Log: log,
		Connections: c.Connections, Quota: c.Quota, Cores: cores, Mirrors: len(c.Mirrors), Volatile: l.volatile,
	})
	l.locator = locate.New(locate.Options{
		Cache: l.cache, Baked: baked, Downloads: l.downloads, Client: client, Quota: c.Quota, Volatile: l.volatile,
		Group: l.group, Changes: &l.changes, Events: &l.events, Log: log, Kept: func() view.Selection { return l.keeper.Kept() },
	})
	l.keeper = keeping.New(keeping.Options{
		Owner: source.Owner(), Stored: indexes.Stored, Cache: l.cache, Locator: l.locator, Group: l.group, Changes: &l.changes, Log: log,
	})
	l.indexes, err = indexes.Open(indexes.Options{
		Source: source, Profile: profile, Activation: indexes.Activation(c.Activation), Watch: c.Watch, RefreshEvery: c.RefreshEvery,
		MustConfirm: c.RequireConfirmation, Events: &l.events,
		Host: client, Locator: l.locator, Keeper: l.keeper, Cache: l.cache, Baked: baked, Overrides: l.overrides, Group: l.group, Changes: &l.changes, Log: log,
	})
	if err != nil {
		<-l.group.Stop(ErrClosed)
		client.Close()
		return nil, errors.Join(err, l.releaseStore())
	}
	l.keeper.Start(l.indexes.KeptGrew)
	l.derived = &derived.Results{Cache: l.cache, Quota: c.Quota, Pool: l.pool, Group: l.group, Volatile: l.volatile}
	l.handles = handles.NewManager(handles.Options{
		Views: l.indexes, Locator: l.locator, Pool: l.pool, Group: l.group, Changes: &l.changes, Events: &l.events, Log: log,
		Owner: l, MemoryBudget: c.MemoryBudget, FollowAll: c.Watch,
	})
	page.ShowProgress(func() (bytes int64, busy bool) {
		s := l.Stats()
		return s.Bytes, s.Queued+s.Downloading > 0
	})
	return l, nil
}

// indexSource returns where indexes come from, and the URL for a profile.
func (c *Config) indexSource(p Profile) (s indexes.Source, url string, err error) {
	s = indexes.Source{Credentials: fmt.Sprint(c.Header), Channel: c.Channel, Page: page.Current(), Keys: make([]ed25519.PublicKey, len(c.PublicKeys))}
	for i, text := range c.PublicKeys {
		if s.Keys[i], err = release.ParsePublicKey(text); err != nil {
			return s, "", err
		}
	}
	if s.Address, err = indexes.ParseAddress(c.IndexURL); err != nil {
		return s, "", err
	}
	if s.Original, err = indexes.ParseAddress(c.OriginalIndexURL); err != nil {
		return s, "", fmt.Errorf("OriginalIndexURL: %w", err)
	}
	url, err = s.Address.Expand(p)
	return s, url, err
}

func (c *Config) newClient(indexURL string) (*transport.Client, error) {
	cfg := c.httpConfig()
	cfg.Origin, cfg.Mirrors, cfg.Header = indexURL, c.Mirrors, c.Header
	cfg.Attempts, cfg.StallTimeout, cfg.Logger = c.Attempts, c.StallTimeout, c.Logger
	client, err := transport.New(cfg)
	if err != nil {
		return nil, err
	}
	client.SetRate(c.Bandwidth)
	client.SetOffline(c.Offline)
	return client, nil
}

// openStore returns the store, and its folder if it has one.
func (c *Config) openStore(source indexes.Source, log *slog.Logger) (_ cache.Store, dir string, _ error) {
	switch {
	case c.Store != nil:
		return c.Store, "", nil
	case c.CacheDir == "":
		return cache.NewMemory(), "", nil
	}
	store, err := source.Page.OpenCache(c.CacheDir, source.Owners())
	if errors.Is(err, errors.ErrUnsupported) {
		log.Warn("storage is not available, so the cache is in memory and will not last", "error", err)
		return cache.NewMemory(), "", nil
	}
	if errors.Is(err, cache.ErrNewerFormat) {
		err = release.Outdated(err)
	}
	return store, c.CacheDir, err
}
