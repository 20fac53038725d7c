// Package web builds a game into a folder that any static host can serve: the program,
// a page that loads it, a service worker that starts it offline, and its content.
package web

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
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

	// Base is the folder or URL of the site that players have. Empty means Out.
	Base string

	// ID tells the game from others on its origin. Empty means that of the earlier build, or
	// else one that is made from the package, the title and where the source is.
	ID string

	// Keep is how many releases of each channel stay in the output. Zero means [DefaultKeep].
	Keep int

	// Tags and LinkerFlags are passed to go build, after those of our own.
	Tags        []string
	LinkerFlags string

	// Page is an HTML file, or a folder with an index.html. Empty means a plain page.
	Page string

	// AllowSecrets lists the files, by their paths in the folder of Page, that may hold a secret.
	AllowSecrets []string

	// AllowLoss copies content that makes readable what the site has locked, or changes its key.
	AllowLoss bool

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
	Folder

	// ID is the game's. LocalID says that it is new, and that another checkout would give another.
	ID      string
	LocalID bool

	Program     string   // its name
	Pieces      []string // its files
	ProgramSize int64
	Download    int64 // the size of its files
	Small       bool  // the loader was built without net/http

	// Patches has the size of each, for the latest of the earlier programs first.
	Patches []int64

	// NoBase says that Options.Base has no earlier build, and Lost why some programs could not be read.
	NoBase bool
	Lost   []error

	// IndexURL is what the game must open, or empty if the content is not known.
	IndexURL string

	// LeftOut lists the layered art sources in the folder of Page.
	LeftOut []string

	// ForReplaced counts the files that are there only for replaced releases.
	ForReplaced int
}

var (
	programFile = regexp.MustCompile(`^game-[0-9a-f]{16}\.(js|wasm|wasm\.\d+\.gz|from-game-[0-9a-f]{16}\.gz)$`)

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
	past, err := readPast(ctx, o)
	if err != nil {
		return nil, err
	}
	program, err := compile(ctx, o)
	if err != nil {
		return nil, err
	}
	b := &builder{Options: o, program: program, past: past, record: past.record}
	b.result = Result{Small: program.small, LeftOut: page.leftOut, NoBase: o.Base != "" && len(past.Programs) == 0}
	if b.record.ID = cmp.Or(o.ID, past.ID); b.record.ID == "" {
		b.record.ID, b.result.LocalID = defaultID(ctx, program, cmp.Or(o.Title, page.title()))
	}
	b.result.ID = b.record.ID
	b.settings = settings{ID: b.record.ID, Package: program.importPath, WebGL: bytes.Contains(program.wasm, []byte("webgl2"))}
	if err := b.addProgram(ctx); err != nil {
		return nil, err
	}
	if content != nil {
		if err := b.addContent(ctx, content); err != nil {
			return nil, err
		}
	}
	return &b.result, b.write(page)
}

// A builder collects the parts of a site.
type builder struct {
	Options
	program *program
	past    *past

	programFiles []file
	settings     settings
	record       record
	result       Result
}

func (b *builder) addProgram(ctx context.Context) error {
	now := outlineOf(b.program.wasm)
	files, pieces, err := cut(ctx, now, b.program.wasm)
	if err != nil {
		return err
	}
	r := &b.result
	r.Program, r.ProgramSize = now.Name, int64(now.Size)
	for _, f := range files {
		r.Pieces, r.Download = append(r.Pieces, f.path), r.Download+int64(len(f.data))
	}
	u, err := makePatches(ctx, b.past, b.program.wasm, int(r.Download))
	for _, p := range u.patches {
		r.Patches = append(r.Patches, int64(p.Size))
	}
	r.Lost, b.programFiles = u.lost, slices.Concat(files, u.files)
	b.settings.Program, b.settings.PieceSize, b.settings.Pieces, b.settings.Patches = now, pieceSize, pieces, u.patches
	b.record.Programs = append([]pastProgram{{outline: now}}, u.earlier...)
	return err
}

// addContent copies the content, unless it stays where it is.
func (b *builder) addContent(ctx context.Context, c *openContent) (err error) {
	b.result.IndexURL = c.indexURL()
	if b.settings.Early, err = planEarly(ctx, c, b.program); err != nil || c.URL != "" {
		return err
	}
	plan, err := planContent(ctx, filepath.Join(b.Out, ContentFolder), c, b.past)
	if err == nil && !b.AllowLoss {
		err = plan.checkLocks(ctx)
	}
	if err == nil {
		b.record.Programs[0].Baked = plan.bakedIn(b.program.wasm)
		plan.retain(cmp.Or(b.Keep, DefaultKeep), b.record.Programs)
		b.record.Channels, b.record.Replaced = slices.Sorted(maps.Keys(plan.heads)), plan.replaced
		b.result.ForReplaced, err = plan.copy(ctx)
	}
	if err != nil {
		return fmt.Errorf("copy the content: %w", err)
	}
	return nil
}

func (b *builder) write(p page) (err error) {
	record, _ := json.Marshal(b.record) // plain data
	worker, workerErr := minified(source("sw.js"))
	script, err := pageScript(b.program.glue)
	if err = errors.Join(err, workerErr); err != nil {
		return err
	}
	worker = append([]byte("// Written by satchel web.\n"), worker...)
	own := []file{{"sw.js", worker}, {recordPath, record}, {"index.html", p.render(b.Title, b.program, script, b.settings)}}
	if err := writeAll(b.Out, slices.Concat(p.files, b.programFiles, own)); err != nil {
		return err
	}
	if err := errors.Join(addGitHubFiles(b.Out), removeOtherPrograms(b.Out, b.programFiles)); err != nil {
		return err
	}
	b.result.Folder, err = measure(b.Out)
	return err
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

func writeAll(dir string, files []file) error {
	for _, f := range files {
		if err := f.writeIn(dir); err != nil {
			return err
		}
	}
	return nil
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

func removeOtherPrograms(out string, keep []file) error {
	entries, err := os.ReadDir(out)
	for _, e := range entries {
		if programFile.MatchString(e.Name()) && !slices.ContainsFunc(keep, func(f file) bool { return f.path == e.Name() }) {
			err = errors.Join(err, os.Remove(filepath.Join(out, e.Name())))
		}
	}
	return err
}
