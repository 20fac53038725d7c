//go:build !wasm

package console

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/satchel/satchel/internal/console/ctl"
	"github.com/satchel/satchel/loader"
)

// gameVariable makes the test binary a game with its cache in that folder.
const gameVariable = "SATCHEL_TEST_GAME"

// runBenchmarkGame prints its address, and runs until stdin ends.
func runBenchmarkGame(dir string) {
	l, err := loader.Open(loader.Config{IndexURL: filepath.Join(dir, "index.json"), CacheDir: filepath.Join(dir, "cache")})
	if err != nil {
		panic(err)
	}
	defer l.Close()
	s, err := Listen(l, Config{Commands: map[string]Factory{"memory": background(func(context.Context) Answer { return Succeeded(measureMemory()) })}})
	if err != nil {
		panic(err)
	}
	defer s.Close()
	fmt.Println(s.Addr())
	_, _ = discard(os.Stdin)
}

// memory holds two high-water marks, in bytes.
type memory struct {
	Runtime  uint64 // all that the Go runtime has mapped
	Resident uint64 // with the program's code; zero except on Linux
}

func measureMemory() memory {
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	m := memory{Runtime: stats.Sys}
	status, _ := os.ReadFile("/proc/self/status")
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(peak, &m.Resident)
	m.Resident <<= 10
	return m
}

// BenchmarkGiBEachWay pushes 1 GiB into the disk cache of a game in another process, pulls
// it back, and fails if the game's peak memory grew by 16 MiB.
func BenchmarkGiBEachWay(b *testing.B) {
	const size, mib = 1 << 30, 1 << 20
	dir := b.TempDir()
	check(b, os.WriteFile(filepath.Join(dir, "index.json"), []byte(`[{"concept": "film", "concrete-asset": "film.bin"}]`), 0o644))
	self, err := os.Executable()
	check(b, err)
	cmd := exec.Command(self)
	cmd.Env, cmd.Stderr = append(cmd.Environ(), gameVariable+"="+dir), os.Stderr
	stdin, err := cmd.StdinPipe()
	check(b, err)
	stdout, err := cmd.StdoutPipe()
	check(b, err)
	check(b, cmd.Start())
	defer func() { stdin.Close(); check(b, cmd.Wait()) }()
	address, err := bufio.NewReader(stdout).ReadString('\n')
	check(b, err)
	conn, err := ctl.Dial(b.Context(), strings.TrimSpace(address), ctl.Options{Patience: long})
	check(b, err)
	defer conn.Close()
	c := client{b, conn}
	c.run("refresh")
	before := result[memory](c, "memory")

	rates := map[string][]float64{}
	for b.Loop() {
		sent, received := xxhash.New(), xxhash.New()
		for _, r := range []ctl.Request{
			{Name: "push", Args: []string{"film"}, In: io.TeeReader(rand.NewChaCha8([32]byte{}), sent), InSize: size},
			{Name: "pull", Args: []string{"film"}, Out: received},
		} {
			start := time.Now()
			_, err := c.Do(b.Context(), r)
			check(b, err)
			rates[r.Name] = append(rates[r.Name], size/mib/time.Since(start).Seconds())
		}
		equal(b, received.Sum64(), sent.Sum64())
	}
	for name, all := range rates {
		slices.Sort(all)
		b.ReportMetric(all[len(all)/2], name+"-MiB/s")
	}
	after := result[memory](c, "memory")
	growth := max(after.Runtime-before.Runtime, after.Resident-min(before.Resident, after.Resident))
	b.ReportMetric(float64(growth)/mib, "growth-MiB")
	b.ReportMetric(float64(after.Runtime)/mib, "peak-runtime-MiB")
	b.ReportMetric(float64(after.Resident)/mib, "peak-resident-MiB")
	if growth >= 16*mib {
		b.Errorf("the game's memory grew from %+v to %+v", before, after)
	}
}
