package ctlcmd

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/satchel/satchel/internal/testing/sample"
)

// A terminal is satchel on a pseudo-terminal of its own.
type terminal struct {
	t      *testing.T
	cmd    *exec.Cmd
	screen *os.File
	unread string
}

func openTerminal(t *testing.T, args ...string) *terminal {
	screen, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { screen.Close() })
	raw, err := screen.SyscallConn() // Fd would make it deaf to deadlines
	sample.Must(t, err)
	var number uint32
	sample.Must(t, raw.Control(func(fd uintptr) {
		sample.Must(t, unix.IoctlSetPointerInt(int(fd), unix.TIOCSPTLCK, 0))
		sample.Must(t, unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: 200}))
		number, err = unix.IoctlGetUint32(int(fd), unix.TIOCGPTN)
		sample.Must(t, err)
	}))
	tty, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	sample.Must(t, err)
	defer tty.Close()

	cmd := exec.CommandContext(t.Context(), "satchel", args...) // TestMain has put it on PATH
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	sample.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // it has ended, or been killed
	return &terminal{t: t, cmd: cmd, screen: screen}
}

// expect reads past each text in turn.
func (term *terminal) expect(texts ...string) {
	term.t.Helper()
	sample.Must(term.t, term.screen.SetReadDeadline(time.Now().Add(time.Minute)))
	for buf := make([]byte, 4096); len(texts) > 0; {
		if _, rest, found := strings.Cut(term.unread, texts[0]); found {
			term.unread, texts = rest, texts[1:]
			continue
		}
		n, err := term.screen.Read(buf)
		if err != nil {
			term.t.Fatalf("no %q in %q: %v", texts[0], term.unread, err)
		}
		term.unread += string(buf[:n])
	}
}

func (term *terminal) press(keys string, expected ...string) {
	term.t.Helper()
	_, err := term.screen.WriteString(keys)
	sample.Must(term.t, err)
	term.expect(expected...)
}
