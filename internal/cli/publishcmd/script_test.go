package publishcmd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/satchel/satchel/internal/cli/buildcmd"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/testing/testenv"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"satchel": func() { os.Exit(verb.Main(verb.Group{Title: "All", Verbs: append(buildcmd.Verbs(), Verbs()...)})) }})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			addr, err := testenv.FreeAddr()
			env.Setenv("ADDR", addr)
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// setkey NAME puts what keygen has just printed in a variable.
			"setkey": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
			},
			// numbers FILE COUNT writes a text that is long enough to be patched.
			"numbers": func(ts *testscript.TestScript, _ bool, args []string) {
				count, err := strconv.Atoi(args[1])
				ts.Check(err)
				var text []byte
				for n := range count {
					text = fmt.Appendln(text, n*n)
				}
				path := ts.MkAbs(args[0])
				ts.Check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, text, 0o644)))
			},
			"await": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(testenv.AwaitPort(args[0], time.Minute))
			},
		},
	})
}

func TestScriptsOnS3(t *testing.T) {
	server := testenv.S3For(t)
	testscript.Run(t, testscript.Params{Dir: "testdata/s3", Setup: func(env *testscript.Env) error {
		for name, value := range server.Env() {
			env.Setenv(name, value)
		}
		env.Setenv("SITE", "s3://"+server.Bucket+"/game")
		env.Setenv("CDN", server.URL("game"))
		return nil
	}})
}
