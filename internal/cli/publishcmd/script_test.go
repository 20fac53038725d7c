package publishcmd

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/satchel/satchel/internal/cli/buildcmd"
	"github.com/satchel/satchel/internal/cli/verb"
	"github.com/satchel/satchel/internal/testing/sample"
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
			// text FILE SIZE writes that much of one long text, so a larger size only adds to its end.
			"text": func(ts *testscript.TestScript, _ bool, args []string) {
				size, err := strconv.Atoi(args[1])
				ts.Check(err)
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(sample.Text(1, size)), 0o644))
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
