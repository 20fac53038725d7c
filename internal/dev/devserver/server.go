// Package devserver serves a source folder as a private channel that follows every save.
package devserver

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satchel/satchel/internal/dev/overlay"
	"github.com/satchel/satchel/internal/dev/treewatch"
	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/problem"
	"github.com/satchel/satchel/internal/pipeline/scan"
)

// Options configures a [Server].
type Options struct {
	Source string // the source folder, which is only read

	// State is a folder, for this server alone, that holds generated files, remembered
	// digests and copies of what is served.
	State string

	// Base, if set, is a published release that the source folder lies over.
	Base *Base

	// Poll looks for changes by comparing file dates.
	Poll bool

	// Hosts and Origins are allowed besides those that always are: see [Server.ServeHTTP].
	Hosts, Origins []string

	// Built, if set, is told of each new edition, and Warn of trouble with the server itself.
	Built func(*Edition)
	Warn  func(error)
}

// A Server is safe for concurrent use.
type Server struct {
	options   Options
	copies    *copyStore
	published map[string]release.File // the base's objects and patches, by path
	current   atomic.Pointer[Edition]
	stop      context.CancelFunc
	stopped   <-chan struct{}
	workers   sync.WaitGroup
	sequences sync.Map // the numbers of all editions so far
	heads     heads

	// These belong to the goroutine that rebuilds.
	planner   *scan.Planner
	watcher   *treewatch.Watcher
	lastGood  *lastGood
	overlay   *overlay.Base
	examined  map[use]bool // published objects, by whether they are sound
	plan      *scan.Plan
	needsScan bool
	blockers  problem.List // why the manifest on disk is not in use
}

// Start builds the folder, and then follows it until [Server.Close]. What is wrong with
// the folder's content is no error: it is in the edition.
func Start(ctx context.Context, o Options) (*Server, error) {
	if o.Built == nil {
		o.Built = func(*Edition) {}
	}
	if o.Warn == nil {
		o.Warn = func(error) {}
	}
	s := &Server{options: o, published: map[string]release.File{}}
	var err error
	if s.planner, err = scan.New(scan.Options{Source: o.Source, State: o.State, Lenient: o.Base != nil, Live: true}); err != nil {
		return nil, err
	}
	if s.copies, err = newCopyStore(filepath.Join(o.State, "served")); err != nil {
		return nil, fmt.Errorf("prepare the server's own folder: %w", err)
	}
	s.lastGood = &lastGood{root: s.planner.Root(), copies: s.copies, last: new(release.Index), deleted: map[string]deletion{}, faults: map[use]problem.Problem{}}
	if o.Base != nil {
		s.overlay, s.examined = overlay.New(o.Base.Index), map[use]bool{}
		for _, f := range (&release.Index{Concepts: o.Base.Index.Concepts}).Files() {
			s.published[f.Path] = f
		}
	}
	// The watch comes first, so that no save falls between it and the scan.
	s.watcher = treewatch.New(s.planner.Root(), treewatch.Options{Ignore: scan.IsLitter, Poll: o.Poll, FellBack: func(err error) {
		o.Warn(fmt.Errorf("changes will show more slowly, as the folder has to be polled: %w", err))
	}})
	ctx, s.stop = context.WithCancel(ctx)
	s.stopped = ctx.Done()
	if err := s.rebuild(ctx, []string{treewatch.Everything}, time.Now()); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	s.workers.Go(func() { s.follow(ctx) })
	s.workers.Go(func() { s.sweep(ctx) })
	return s, nil
}

// Close stops following the folder, and deletes the copies.
func (s *Server) Close() error {
	s.stop()
	s.workers.Wait()
	s.watcher.Close()
	var err error
	if s.plan != nil && len(s.plan.Index.Concepts) > 0 { // an empty plan would sweep every generated file
		err = s.planner.Save()
	}
	return errors.Join(err, s.copies.close())
}

// Root returns the source folder's absolute path.
func (s *Server) Root() string { return s.planner.Root() }

// Edition returns what is being served.
func (s *Server) Edition() *Edition { return s.current.Load() }

// HasServed reports whether a release number is that of one of this server's editions.
// The numbers count microseconds, so another server's are different.
func (s *Server) HasServed(sequence uint64) bool {
	_, ok := s.sequences.Load(sequence)
	return ok
}

func (s *Server) follow(ctx context.Context) {
	for {
		paths, err := s.watcher.Next(ctx)
		if err == nil {
			err = s.update(ctx, paths)
		}
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			s.options.Warn(err)
		}
	}
}

func (s *Server) sweep(ctx context.Context) {
	for tick := time.Tick(retention / 4); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-tick:
			s.copies.sweep(s.Edition().Index(), now)
		}
	}
}
