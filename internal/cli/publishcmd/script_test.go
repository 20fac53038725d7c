package publishcmd

import (
	"os"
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
