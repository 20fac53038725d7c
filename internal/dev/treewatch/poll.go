package treewatch

import (
	"os"
	"path"
	"time"

	"github.com/satchel/satchel/internal/pipeline/statcache"
)

// pollEvery is the shortest pause between two looks at the tree.
const pollEvery = 100 * time.Millisecond

// A poller compares the whole tree with how it last looked.
type poller struct {
	watcher    *Watcher
	stop, done chan struct{}
}

type stamps map[string]statcache.Stamp

func newPoller(w *Watcher) *poller {
	p := &poller{w, make(chan struct{}), make(chan struct{})}
	go p.run(p.look(Everything, stamps{}))
	return p
}

func (*poller) add(string) error { return nil }
func (*poller) remove(string)    {}

func (p *poller) close() {
	close(p.stop)
	<-p.done
}

func (p *poller) run(before stamps) {
	defer close(p.done)
	for pause := pollEvery; ; {
		select {
		case <-p.stop:
			return
		case <-time.After(pause):
		}
		began := time.Now()
		now := p.look(Everything, make(stamps, len(before)))
		for rel, stamp := range now {
			if old, ok := before[rel]; !ok || old != stamp {
				p.watcher.note(rel)
			}
		}
		for rel := range before {
			if _, ok := now[rel]; !ok {
				p.watcher.note(rel)
			}
		}
		before, pause = now, max(pollEvery, 4*time.Since(began)) // at most a fifth of a core
	}
}

func (p *poller) look(folder string, found stamps) stamps {
	entries, _ := os.ReadDir(p.watcher.absolute(folder)) // what cannot be listed counts as gone
	for _, e := range entries {
		switch rel := path.Join(folder, e.Name()); {
		case p.watcher.options.Ignore(e.Name()):
		case e.IsDir():
			p.look(rel, found)
		default:
			found[rel], _ = statcache.Stat(p.watcher.absolute(rel)) // zero for a link that leads nowhere
		}
	}
	return found
}
