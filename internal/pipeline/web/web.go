// Package web builds a game into a folder that any static host can serve: the program,
// a page that loads it, a service worker that starts it offline, and its content.
package web

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/satchel/satchel/index"
	"github.com/satchel/satchel/internal/base/atomicfile"
	"github.com/satchel/satchel/internal/pipeline/destination"
)

// Options configures a build.
type Options struct {
	// Package is the game's main package, as a folder or an import path.
	Package string
	Out     string

	// Tags and LinkerFlags are passed to go build, after those of our own.
	Tags        []string
	LinkerFlags string

	// Page is an HTML file, or a folder with an index.html. Empty means a plain page.
	Page string

	// AllowSecrets lists the files, by their paths in the folder of Page, that may hold a secret.
	AllowSecrets []string

	// Title names the game on the page. Empty means the package's name.
	Title string

	// Content is the release that the game loads, or nil if it is not known.
	Content *Content
}

// Content is one channel of a release.
type Content struct {
	Files   destination.Reader
	Channel string

	// URL is where the game fetches the head. Empty means that the release is copied into
	// the output.
	URL string

	// Profile holds what the game sets itself. The page guesses an empty language or quality.
	Profile index.Profile
}

// A Result describes the output.
type Result struct {
	Program     string // the file's name
	ProgramSize int64
	Small       bool // the loader was built without net/http

	// IndexURL is what the game must open, or empty if the content is not known.
	IndexURL string

	// LeftOut lists the layered art sources in the folder of Page.
	LeftOut []string

	// These count the content that was copied.
	Files int
	Bytes int64
}

var (
	programName = regexp.MustCompile(`^game-[0-9a-f]{16}\.(wasm|js)$`)

	// ownMark is in each page and service worker that may be replaced.
	ownMark = regexp.MustCompile(`// Written by satchel web\.|// The service worker that satchel web writes|game-[0-9a-f]{16}`)
)

// Build builds a game. Building into the same folder again makes an update. Each file is
// written after those that it names, so the folder may be served meanwhile.
func Build(ctx context.Context, o Options) (*Result, error) {
	if err := checkOut(o); err != nil {
		return nil, err
	}
	page, err := readPage(o)
	if err != nil {
		return nil, err
	}
	var content *openContent
	if o.Content != nil {
		if content, err = open(ctx, *o.Content); err != nil {
			return nil, err
		}
	}
	program, err := compile(ctx, o)
	if err != nil {
		return nil, err
	}
	// A program is named after its bytes, so that no cache can mix two builds.
	r := &Result{Program: fmt.Sprintf("game-%.8x.wasm", sha256.Sum256(program.wasm)), ProgramSize: int64(len(program.wasm)), Small: program.small, LeftOut: page.leftOut}
	s := settings{Program: r.Program, Size: r.ProgramSize}
	if content != nil {
		r.IndexURL = content.indexURL()
		if s.Early, err = planEarly(ctx, content, program); err != nil {
			return nil, err
		}
		if content.URL == "" {
			if r.Files, r.Bytes, err = content.copyTo(ctx, filepath.Join(o.Out, ContentFolder)); err != nil {
				return nil, fmt.Errorf("copy the content: %w", err)
			}
		}
	}
	own := []file{{r.Program, program.wasm}, {"sw.js", source("sw.js")}, {"index.html", page.render(o.Title, program, s)}}
	for _, f := range slices.Concat(page.files, own) {
		if err := f.writeIn(o.Out); err != nil {
			return nil, err
		}
	}
	return r, errors.Join(addGitHubFiles(o.Out), removeOtherPrograms(o.Out, r.Program))
}

// A file has a path with slashes, relative to the output.
type file struct {
	path string
	data []byte
}

func (f file) writeIn(dir string) error {
	return atomicfile.Write(filepath.Join(dir, filepath.FromSlash(f.path)), func(w io.Writer) error {
		_, err := w.Write(f.data)
		return err
	})
}

// checkOut refuses to replace what an earlier build did not write.
func checkOut(o Options) error {
	for _, name := range []string{"index.html", "sw.js"} {
		path := filepath.Join(o.Out, name)
		text, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err == nil && !ownMark.Match(text) {
			return fmt.Errorf("%s is not from satchel web, and would be replaced: choose another folder, or move the file away", path)
		}
	}
	content := filepath.Join(o.Out, ContentFolder)
	_, err := os.Stat(filepath.Join(content, destination.StateFolder, "history"))
	if err == nil && o.Content != nil && o.Content.URL == "" {
		return fmt.Errorf("%s holds a release that was built or published there, and would be changed: to use it as it is, leave out --content", content)
	}
	return nil
}

// addGitHubFiles keeps Jekyll and Git's conversion of line ends from changing the content,
// which would then fail verification.
func addGitHubFiles(out string) error {
	for _, f := range []file{{".nojekyll", nil}, {".gitattributes", []byte("* -text\n")}} {
		if _, err := os.Stat(filepath.Join(out, f.path)); err == nil {
			continue
		}
		if err := f.writeIn(out); err != nil {
			return err
		}
	}
	return nil
}

func removeOtherPrograms(out, keep string) error {
	entries, err := os.ReadDir(out)
	for _, e := range entries {
		if programName.MatchString(e.Name()) && e.Name() != keep {
			err = errors.Join(err, os.Remove(filepath.Join(out, e.Name())))
		}
	}
	return err
}
