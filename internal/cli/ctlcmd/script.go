package ctlcmd

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/satchel/satchel/internal/base/textfile"
)

const maxScript = 1 << 20

// runScript runs a file, or stdin for "-". Nothing runs unless every line can be read.
func (s *session) runScript(ctx context.Context, file string) error {
	in := os.Stdin
	if file == "-" {
		file = "stdin"
	} else {
		var err error
		if in, err = os.Open(file); err != nil {
			return err
		}
		defer in.Close()
	}
	commands, err := readScript(in)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	if len(commands) == 0 {
		return misuse{fmt.Errorf("%s has no command: try satchel ctl status", file)}
	}
	for _, c := range commands {
		if c.quits() {
			break
		}
		err := s.run(ctx, c)
		if err == nil {
			err = context.Cause(ctx)
		}
		if err != nil { // a wrong line is a failure of the script, not wrong usage of the verb
			return fmt.Errorf("%s: line %d: %s", file, c.line, err.Error())
		}
	}
	return nil
}

func readScript(r io.Reader) ([]command, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxScript+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxScript {
		return nil, fmt.Errorf("a script has at most %d bytes", maxScript)
	}
	if data, err = textfile.Decode(data); err != nil {
		return nil, err
	}
	var commands []command
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)), "\n") {
		c, err := parse(line)
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		c.line = i + 1
		if c.name != "" {
			commands = append(commands, c)
		}
	}
	return commands, nil
}
