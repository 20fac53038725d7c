package web

import (
	"context"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/workdir"
)

// defaultID tells a game from others on an origin. Many authors choose the same package and title,
// so where the source is counts too. local reports that no other checkout gives this ID.
func defaultID(ctx context.Context, p *program, title string) (id string, local bool) {
	place := placeInRepository(ctx, p.dir)
	if local = place == ""; local {
		place = tokenOf(p.dir)
	}
	return release.Sum([]byte(place + "\n" + p.importPath + "\n" + title)).String()[:16], local
}

// wayOfAccess matches what differs between the addresses of one repository.
var wayOfAccess = regexp.MustCompile(`^(\w+://)?([^@/]*@)?|(\.git)?/*$`)

// placeInRepository returns what all clones agree on, or "" for a folder that is in no repository with an origin.
func placeInRepository(ctx context.Context, dir string) string {
	git := func(args ...string) string {
		out, _ := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...).Output() // a failure gives no answer
		return strings.TrimSpace(string(out))
	}
	origin := git("config", "--get", "remote.origin.url")
	if origin == "" || git("ls-files") == "" {
		return ""
	}
	return strings.ReplaceAll(wayOfAccess.ReplaceAllString(origin, ""), ":", "/") + "\n" + git("rev-parse", "--show-prefix")
}

// tokenOf returns a random text, which stays the same for a folder as long as the user's cache keeps it.
func tokenOf(dir string) string {
	token := rand.Text()
	if own, err := workdir.Claim("web", dir); err == nil {
		defer own.Release()
		name := filepath.Join(own.Path, "token")
		if kept, _ := os.ReadFile(name); len(kept) > 0 {
			return string(kept)
		}
		_ = os.WriteFile(name, []byte(token), 0o600) // the site's record has the ID too
	}
	return token
}
