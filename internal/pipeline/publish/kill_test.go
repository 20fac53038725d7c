package publish

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/bucket"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/sample"
	"github.com/satchel/satchel/internal/testing/testenv"
)

var (
	campaign = flag.Int("campaign", 12, "the number of kills for each kind of destination")
	seed     = flag.Uint64("seed", 1, "the seed of the kills")
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"publisher": func() {
		if err := publisher(context.Background(), os.Args[1], os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}})
}

func open(ctx context.Context, location string) (destination.ReadWriter, error) {
	l, err := destination.ParseLocation(location)
	if err != nil || l.URL == nil {
		return destination.NewFolder(l.Folder), err
	}
	return bucket.Open(ctx, l.URL, bucket.Options{Endpoint: os.Getenv("AWS_ENDPOINT_URL")})
}

// publisher is the process that gets killed. It prints a line as it starts to work.
func publisher(ctx context.Context, source, address string) error {
	to, err := open(ctx, address)
	if err != nil {
		return err
	}
	from := destination.NewFolder(source)
	head, err := destination.ReadHead(ctx, from, "live")
	if err != nil {
		return err
	}
	fmt.Println("starting")
	_, err = Publish(ctx, from, head, Options{To: to, Channel: "live"})
	return err
}

func TestAKilledPublishLeavesAWholeRelease(t *testing.T) {
	testenv.Slow(t)
	t.Run("folder", func(t *testing.T) { killPublishers(t, t.TempDir()) })
	t.Run("S3", func(t *testing.T) { killPublishers(t, "s3://"+testenv.S3For(t).Bucket+"/killed") })
}

func killPublishers(t *testing.T, root string) {
	old, oldHead := version(t, 1, 8)
	next, nextHead := version(t, 2, 8)
	// runFor reports how long the process worked, and whether it was killed.
	runFor := func(address string, limit time.Duration) (time.Duration, bool) {
		cmd := exec.Command("publisher", next.String(), address)
		cmd.Stderr = os.Stderr
		out, err := cmd.StdoutPipe()
		sample.Must(t, err)
		sample.Must(t, cmd.Start())
		_, err = bufio.NewReader(out).ReadString('\n')
		sample.Must(t, err)
		start, kill := time.Now(), time.AfterFunc(limit, func() { _ = cmd.Process.Kill() })
		if err = cmd.Wait(); kill.Stop() {
			sample.Must(t, err)
		}
		return time.Since(start), err != nil
	}
	dice := rand.New(rand.NewPCG(*seed, 0))
	span, kills, afterHead := time.Hour, 0, 0
	for round := 0; kills < *campaign; round++ {
		address := fmt.Sprint(root, "/", round)
		to, err := open(t.Context(), address)
		sample.Must(t, err)
		o := Options{To: to, Channel: "live"}
		_, err = Publish(t.Context(), old, oldHead, o)
		sample.Must(t, err)

		limit := span
		if round > 0 {
			limit = time.Duration(dice.Int64N(int64(span)))
		}
		took, killed := runFor(address, limit)
		head := whole(t, to, "live")
		if !destination.SameContent(head.Indexes, [][]release.Range{oldHead.Indexes, nextHead.Indexes}[head.Sequence-1]) {
			t.Fatalf("round %d left %+v", round, head)
		}
		// The span follows the machine's pace, so that kills reach the last step too.
		if killed {
			span, kills, afterHead = span+span/20, kills+1, afterHead+int(head.Sequence-1)
		} else {
			span = took
		}

		_, err = Publish(t.Context(), next, nextHead, o)
		sample.Must(t, err)
		if whole(t, to, "live").Sequence != 2 {
			t.Fatalf("round %d: publishing again did not give release 2", round)
		}
		if r, err := Rollback(t.Context(), 0, o); err != nil || r.Restores != 1 {
			t.Fatalf("round %d: the rollback gave %+v, %v", round, r, err)
		}
		if records, err := to.List(t.Context(), ".satchel/history"); err != nil || len(records) != 3 {
			t.Fatalf("round %d: the history is %v, %v", round, records, err)
		}
	}
	t.Logf("%d kills, %d of them after the head was written", kills, afterHead)
}
