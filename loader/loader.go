package loader

import (
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/satchel/satchel/cache"
	"github.com/satchel/satchel/internal/client/device"
	"github.com/satchel/satchel/internal/client/download"
	"github.com/satchel/satchel/internal/client/embedded"
	"github.com/satchel/satchel/internal/client/handles"
	"github.com/satchel/satchel/internal/client/indexes"
	"github.com/satchel/satchel/internal/client/locate"
	"github.com/satchel/satchel/internal/client/retention"
	"github.com/satchel/satchel/internal/client/workers"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/transport"
)

// A Loader delivers assets. Make one with [Open].
type Loader struct {
	group  *workers.Group
	client *transport.Client
	stock  *retention.Stock
	supply *locate.Supply
	shelf  *indexes.Shelf
	stage  *handles.Stage
	latest latest
	nudges *rate.Limiter // of retries by SetOffline

	ownsStore bool
	volatile  bool
	close     func() error
}

// Open starts a loader, and with it a search for a newer index. It reads the cache,
// and never waits for the network. The caller must Close the loader.
func Open(c Config) (*Loader, error) {
	l, err := open(c)
	if err != nil {
		return nil, fmt.Errorf("open the loader: %w", err)
	}
	return l, nil
}

func open(c Config) (_ *Loader, err error) {
	if err := c.validate(); err != nil {
		return nil, err
	}
	log := cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	options, url, err := c.indexOptions()
	if err != nil {
		return nil, err
	}
	var files *embedded.Files
	if c.Baked != nil {
		if files, err = embedded.Open(c.Baked, indexes.FileName(url)); err != nil {
			return nil, err
		}
	}

	l := &Loader{group: workers.NewGroup(), ownsStore: c.Store == nil, nudges: rate.NewLimiter(rate.Every(10*time.Second), 3)}
	l.client, err = transport.New(transport.Config{
		Origin: url, Mirrors: c.Mirrors, Client: c.HTTPClient, Header: c.Header, Prepare: c.PrepareRequest,
		Attempts: c.Attempts, StallTimeout: c.StallTimeout, Logger: c.Logger,
	})
	if err != nil {
		return nil, err
	}
	l.client.SetRate(c.Bandwidth)
	l.client.SetOffline(c.Offline)

	store, err := c.openStore(log)
	l.volatile = c.Store == nil && c.CacheDir == ""
	if err != nil {
		l.client.Close()
		return nil, err
	}
	if l.stock = retention.Attach(store); c.CacheDir != "" {
		l.stock.UseFolder(c.CacheDir)
	}

	cores := cmp.Or(c.Workers, workers.DefaultWorkers())
	downloads := download.New(l.client, l.stock, download.Limits{Quota: c.Quota, Cores: cores, Mirrors: len(c.Mirrors), Volatile: l.volatile}, log, l.group, c.Connections)
	l.supply = &locate.Supply{Stock: l.stock, Queue: downloads, Baked: files, Group: l.group, HasQuota: c.Quota > 0, Log: log}
	l.stage = &handles.Stage{
		Owner: l, Supply: l.supply, Pool: workers.NewPool(cores), Group: l.group, Log: log, MemoryBudget: c.MemoryBudget, FollowAll: c.Watch,
	}
	l.supply.Improved = func() { l.stage.Reconsider(false) }

	options.Client, options.Supply, options.Log, options.Changed = l.client, l.supply, log, l.stage.Changed
	if l.shelf, err = indexes.Open(options); err != nil {
		l.client.Close()
		return nil, errors.Join(err, l.releaseStore())
	}
	l.stage.Shelf = l.shelf
	l.close = sync.OnceValue(l.shutDown)
	l.shelf.Start()
	return l, nil
}

func (c *Config) validate() error {
	switch {
	case c.IndexURL == "" && c.Baked == nil:
		return errors.New("the configuration has neither IndexURL nor Baked")
	case c.CacheDir != "" && c.Store != nil:
		return errors.New("the configuration has both CacheDir and Store")
	case c.Activation < Automatic || c.Activation > Pinned:
		return fmt.Errorf("%d is not an Activation", c.Activation)
	case min(c.Quota, c.Bandwidth, c.MemoryBudget, int64(min(c.Connections, c.Attempts, c.Workers)), int64(min(c.RefreshEvery, c.StallTimeout))) < 0:
		return errors.New("the configuration has a negative size, count or time: zero means the default")
	}
	return c.Profile.Validate()
}

// indexOptions returns the shelf's part of the configuration, and the index's URL.
func (c *Config) indexOptions() (o indexes.Options, url string, err error) {
	o = indexes.Options{
		Profile: detected(c.Profile), Manual: c.Activation == Manual, Pinned: c.Activation == Pinned,
		Watch: c.Watch, Credentials: fmt.Sprint(c.Header), Channel: c.Channel, Every: c.RefreshEvery, Keys: make([]ed25519.PublicKey, len(c.PublicKeys)),
	}
	for i, text := range c.PublicKeys {
		if o.Keys[i], err = release.ParsePublicKey(text); err != nil {
			return o, "", err
		}
	}
	if o.Address, err = indexes.ParseAddress(c.IndexURL); err != nil {
		return o, "", err
	}
	if o.Home, err = indexes.ParseAddress(c.OriginalIndexURL); err != nil {
		return o, "", fmt.Errorf("OriginalIndexURL: %w", err)
	}
	url, err = o.Address.Expand(o.Profile)
	return o, url, err
}

// openStore empties CacheDir if it falls back to memory.
func (c *Config) openStore(log *slog.Logger) (cache.Store, error) {
	switch {
	case c.Store != nil:
		return c.Store, nil
	case c.CacheDir == "":
		return cache.NewMemory(), nil
	}
	store, err := cache.Open(c.CacheDir)
	if errors.Is(err, errors.ErrUnsupported) {
		log.Warn("storage is not available, so the cache is in memory and will not last", "error", err)
		c.CacheDir = ""
		return cache.NewMemory(), nil
	}
	if errors.Is(err, cache.ErrNewerFormat) {
		return nil, release.Outdated(err)
	}
	return store, err
}

// The system is asked once: on some, that reads a file.
var systemLanguage, systemQuality = sync.OnceValue(device.Language), sync.OnceValue(device.Quality)

// detected returns a copy of a profile with its empty fields filled in.
func detected(p Profile) Profile {
	if p.Language == "" {
		p.Language = systemLanguage()
	}
	if p.Quality == "" {
		p.Quality = systemQuality()
	}
	p.Platform = cmp.Or(p.Platform, device.Platform())
	p.Variables, p.Qualities = maps.Clone(p.Variables), slices.Clone(p.Qualities)
	return p
}

// Close stops every download and job, releases every scope, and makes what was
// downloaded durable, partial downloads included. Release steps run on the calling
// goroutine or, if an Update is running, at its end. Later calls return the same
// error, and whatever would read or write content fails with [ErrClosed].
func (l *Loader) Close() error { return l.close() }

// closePatience bounds the wait for a decoder or job that ignores its context.
const closePatience = 2 * time.Second

func (l *Loader) shutDown() error {
	idle := l.group.Stop(ErrClosed)
	l.client.Close()
	timer := time.NewTimer(closePatience)
	defer timer.Stop()
	select {
	case <-idle:
	case <-timer.C:
	}
	l.stage.Close()
	if err := errors.Join(l.shelf.Close(), l.releaseStore()); err != nil {
		return fmt.Errorf("close the loader: %w", err)
	}
	return nil
}

func (l *Loader) releaseStore() error {
	defer l.stock.Detach()
	if l.ownsStore {
		return l.stock.Close()
	}
	return l.stock.Sync()
}

func (l *Loader) isClosed() bool { return l.group.Context().Err() != nil }
