package web

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tdewolff/minify/v2"
	"github.com/tdewolff/minify/v2/js"

	"github.com/satchel/satchel/internal/base/textfile"
	"github.com/satchel/satchel/internal/pipeline/problem"
	"github.com/satchel/satchel/internal/pipeline/scan"
	"github.com/satchel/satchel/internal/pipeline/secret"
)

//go:embed page/*.js page/*.html
var sources embed.FS

func source(name string) []byte {
	data, _ := sources.ReadFile("page/" + name) // it is embedded
	return data
}

// minified returns a script in few bytes, since every update sends the page again.
func minified(script []byte) ([]byte, error) {
	var short bytes.Buffer
	err := js.Minify(minify.New(), &short, bytes.NewReader(script), nil)
	return short.Bytes(), err
}

// pageScript returns the scripts that start the game, as one function of the settings.
func pageScript(glue []byte) ([]byte, error) {
	code := []byte("function start(settings) {\n")
	for _, name := range []string{"screen.js", "home.js", "offline.js", "download.js", "patch.js", "program.js", "early.js", "start.js"} {
		code = append(code, source(name)...)
	}
	code, codeErr := minified(append(code, '}'))
	notice, _, _ := bytes.Cut(glue, []byte("\n\n")) // Go's copyright
	glue, glueErr := minified(glue)
	return fmt.Appendf(nil, "%s\n%s;\n(%s)", notice, glue, code), errors.Join(codeErr, glueErr)
}

// settings tell the page's script about this build. page/start.js describes them.
type settings struct {
	Build     string     `json:"build"`
	ID        string     `json:"id"`
	Package   string     `json:"package"`
	Program   outline    `json:"program"`
	PieceSize int        `json:"pieceSize"`
	Pieces    []piece    `json:"pieces"`
	Patches   []patch    `json:"patches,omitempty"`
	WebGL     bool       `json:"webGL"`
	Files     []string   `json:"files"`
	Early     *earlyPlan `json:"early,omitempty"`
}

// A page is the HTML before the script is added, and the files that go with it.
type page struct {
	html  []byte // nil for the plain page
	files []file

	leftOut []string // the layered art sources in its folder
}

var (
	startsGo     = regexp.MustCompile(`<script[^>]*wasm_exec|new Go\(`)
	endOfBody    = regexp.MustCompile(`(?i)</body\s*>`)
	titleElement = regexp.MustCompile(`(?i)<title>[^<]*`)
	loadingPanel = regexp.MustCompile(`(?i:id)\s*=\s*["']?satchel-(loading|status|progress)\b`)
)

// title returns that of the user's page, or "".
func (p page) title() string { return string(titleElement.Find(p.html)) }

// readPage reads the user's own page, if there is one.
func readPage(o Options) (p page, err error) {
	name := o.Page
	if name == "" {
		return p, nil
	}
	if info, err := os.Stat(name); err == nil && info.IsDir() {
		if err := p.readFolder(name, o.Out); err != nil {
			return p, err
		}
		name = filepath.Join(name, "index.html")
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return p, fmt.Errorf("read the page: %w", err)
	}
	if data, err = textfile.Decode(data); err != nil {
		return p, fmt.Errorf("%s: %w", name, err)
	}
	if startsGo.Match(data) {
		return p, fmt.Errorf("%s starts a Go program itself: remove its scripts that load wasm_exec.js and call new Go(), since satchel web adds its own", name)
	}
	if err := checkSecrets(append([]file{{filepath.Base(name), data}}, p.files...), o.AllowSecrets); err != nil {
		return p, err
	}
	// The mark makes browsers read it as UTF-8, whatever the page and the host say.
	p.html = append([]byte("\ufeff"), data...)
	return p, nil
}

// checkSecrets refuses files that hold a secret, unless allowed has their paths.
func checkSecrets(files []file, allowed []string) error {
	var problems problem.List
	for _, f := range files {
		kind := secret.In(f.path, f.data)
		if kind != "" && !slices.ContainsFunc(allowed, func(name string) bool { return path.Clean(filepath.ToSlash(name)) == f.path }) {
			problems.Add(f.path, 0, "there is %s, which every visitor could read: keep it out of what --page names, or add --allow-secret %q if it is meant for players", kind, f.path)
		}
	}
	return problems.Err()
}

// readFolder reads all but the page itself, and what a build would leave out too.
func (p *page) readFolder(dir, out string) error {
	outInfo, _ := os.Stat(out) // if it does not exist yet, it cannot be met
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		full := filepath.Join(dir, filepath.FromSlash(name))
		info, err := os.Stat(full)
		hidden := name != "." && scan.IsLitter(entry.Name())
		switch {
		case entry.IsDir() && (hidden || os.SameFile(info, outInfo)):
			return fs.SkipDir
		case entry.IsDir() || hidden || name == "index.html":
			return nil
		case err != nil:
			return err
		case info.IsDir():
			return fmt.Errorf("%s is a link to a folder, which --page does not follow: put a copy of the folder in its place, or remove the link", full)
		case scan.IsLayeredArt(name):
			p.leftOut = append(p.leftOut, name)
			return nil
		case name == "sw.js" || name == recordPath || programFile.MatchString(name) || strings.HasPrefix(name, ContentFolder+"/"):
			return fmt.Errorf("%s has a name that satchel web needs for its own files: rename it", full)
		case path.Ext(name) == ".go" || entry.Name() == "go.mod":
			return fmt.Errorf("%s is source code, and all of the page's folder would be published: give --page the HTML file, or a folder that holds only the page's files", full)
		}
		data, err := os.ReadFile(full)
		if isGoProgram(data) {
			return fmt.Errorf("%s is a Go program, and every player would download it with the page's files: remove it, since satchel web builds its own", full)
		}
		p.files = append(p.files, file{name, data})
		return err
	})
}

// isGoProgram recognises Go's WebAssembly by its first section.
func isGoProgram(data []byte) bool {
	return bytes.HasPrefix(data, []byte("\x00asm")) && bytes.Contains(data[:min(len(data), 32)], []byte("go:buildid"))
}

// render returns the page with its script. The script is inline so that the program's
// download begins with no further round trip.
func (p page) render(title string, program *program, script []byte, s settings) []byte {
	title = cmp.Or(title, path.Base(program.importPath))
	titled := func(name string) []byte {
		return bytes.ReplaceAll(source(name), []byte("{title}"), []byte(html.EscapeString(title)))
	}
	if p.html == nil {
		p.html = titled("index.html")
	}
	var panel []byte
	if !loadingPanel.Match(p.html) {
		panel = titled("loading.html")
	}
	end := len(p.html)
	if found := endOfBody.FindAllIndex(p.html, -1); found != nil {
		end = found[len(found)-1][0]
	}
	assemble := func() []byte {
		argument, _ := json.Marshal(s) // plain data, in which it escapes "<"
		element := fmt.Appendf(nil, "<script>\n// Written by satchel web.\n%s(%s);\n</script>\n", script, argument)
		return slices.Concat(p.html[:end], panel, element, p.html[end:])
	}

	sum := sha256.New()
	s.Files = []string{}
	for _, f := range p.files {
		s.Files = append(s.Files, f.path)
		sum.Write(f.data)
	}
	sum.Write(assemble())
	s.Build = fmt.Sprintf("%.8x", sum.Sum(nil))
	return assemble()
}
