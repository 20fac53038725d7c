package ctlcmd

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/satchel/satchel/internal/base/atomicfile"
	"github.com/satchel/satchel/internal/base/units"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/console/ctl"
)

// payloads are the files of one command.
type payloads struct {
	command command
	in      *os.File
	inSize  int64

	out      io.Writer // nil if data has nowhere to go
	file     *os.File  // out, unless that is stdout
	target   string    // the name that file gets once it is whole; empty if it is written in place
	arrived  bool
	received int64

	bar *verb.Bar
}

func openPayloads(c command, stdout io.Writer) (*payloads, error) {
	p := &payloads{command: c}
	if err := errors.Join(p.openIn(), p.openOut(stdout)); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *payloads) openIn() error {
	if p.command.in == "" {
		return nil
	}
	info, err := os.Stat(p.command.in)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a plain file: the game must be told the size first", p.command.in)
	}
	p.inSize = info.Size()
	p.in, err = os.Open(p.command.in)
	return err
}

func (p *payloads) openOut(stdout io.Writer) (err error) {
	name := p.command.out
	if name == "" || name == "-" {
		if f, ok := stdout.(*os.File); !ok || !isTerminal(f) {
			p.out = stdout
		}
		return nil
	}
	if resolved, err := filepath.EvalSymlinks(name); err == nil {
		name = resolved
	}
	if info, statErr := os.Stat(name); statErr == nil && !info.Mode().IsRegular() { // a device or a pipe
		p.file, err = os.OpenFile(name, os.O_WRONLY, 0)
	} else {
		p.target = name
		p.file, err = os.Create(atomicfile.TempName(name))
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("write %s: %w", p.command.out, cause.Err)
	}
	p.out = p.file
	return err
}

func (p *payloads) request() ctl.Request {
	r := ctl.Request{Name: p.command.name, Args: p.command.args, Out: p.out}
	if p.in != nil {
		r.In, r.InSize = p.in, p.inSize
	}
	r.Announced = func(total int64) { p.arrived, p.received = true, total }
	r.Progress = func(done, total int64) {
		if p.bar == nil {
			p.bar = verb.NewBar(escape(p.command.name), true)
		}
		p.bar.Set(done, total)
	}
	return r
}

// finish puts the game's data in its place, and reports whether there was any.
func (p *payloads) finish(stderr io.Writer) (bool, error) {
	if p.file == nil {
		return p.arrived, nil
	}
	if !p.arrived {
		fmt.Fprintf(stderr, "%s sent no data, so %s was not written.\n", escape(p.command.name), p.command.out)
		return false, nil
	}
	err := p.file.Close()
	if err == nil && p.target != "" {
		err = atomicfile.Replace(p.file.Name(), p.target)
	}
	if err == nil {
		fmt.Fprintf(stderr, "Wrote %s to %s.\n", units.Bytes(p.received), p.command.out)
	}
	return true, err
}

func (p *payloads) close() {
	if p.in != nil {
		p.in.Close()
	}
	if p.file != nil {
		p.file.Close()
		if p.target != "" {
			os.Remove(p.file.Name())
		}
	}
}
