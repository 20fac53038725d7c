package destination_test

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/satchel/satchel/internal/format/release"
	"github.com/satchel/satchel/internal/pipeline/destination"
	"github.com/satchel/satchel/internal/testing/destinationtest"
	"github.com/satchel/satchel/internal/testing/sample"
)

func TestAFolderConforms(t *testing.T) {
	dir := t.TempDir()
	destinationtest.Run(t, func() destination.ReadWriter { return destination.NewFolder(dir) })
}

func change(content string) destination.Change {
	return destination.Change{Ranges: []release.Range{{Object: release.Object{SHA256: release.Sum([]byte(content))}}}}
}

func live(t *testing.T, s destination.ReadWriter) *destination.Channel {
	t.Helper()
	c, err := destination.ReadChannel(t.Context(), s, "live")
	sample.Must(t, err)
	return c
}

func TestHeadsGrowInSequenceAndInTimeUnlessADateIsIncredible(t *testing.T) {
	for ahead, followed := range map[time.Duration]bool{time.Hour: true, 70 * 365 * 24 * time.Hour: false} {
		s, wrong := destination.NewFolder(t.TempDir()), time.Now().Add(ahead)
		last := &release.Head{Channel: "live", Sequence: 7, Published: wrong, Indexes: change("").Ranges}
		data, err := last.Encode(nil)
		sample.Must(t, err)
		sample.Must(t, s.Swap(t.Context(), "live.json", data, ""))
		for i, content := range []string{"a", "b", "a"} {
			o, err := destination.WriteHead(t.Context(), s, live(t, s), change(content))
			sample.Must(t, err)
			grew := o.Head.Published.After(last.Published)
			if o.Head.Sequence != last.Sequence+1 || grew != (followed || i > 0) || !followed && time.Until(o.Head.Published) > time.Second {
				t.Fatalf("%+v follows %+v", o.Head, last)
			}
			last = o.Head
		}
		if history, err := destination.History(t.Context(), s, live(t, s)); err != nil || len(history) != 4 || history[3].Head.Sequence != 7 {
			t.Errorf("the history is %+v, %v; want it to go back to the unrecorded head", history, err)
		}
	}
}

func TestABuildDoesNotTakeAnIncredibleDateFromItsBase(t *testing.T) {
	for _, content := range []string{"the base's", "new"} {
		s, next := destination.NewFolder(t.TempDir()), change(content)
		next.ContinueFrom(&release.Head{Channel: "live", Sequence: 7, Published: time.Now().AddDate(70, 0, 0), Indexes: change("the base's").Ranges})
		o, err := destination.WriteHead(t.Context(), s, live(t, s), next)
		if err != nil || o.Head.Published.After(time.Now()) {
			t.Errorf("with %s content: got %+v, %v", content, o.Head, err)
		}
	}
}

func TestTheSlowerOfTwoWritersFails(t *testing.T) {
	s := destination.NewFolder(t.TempDir())
	slow := live(t, s)
	_, err := destination.WriteHead(t.Context(), s, live(t, s), change("fast"))
	sample.Must(t, err)
	if _, err := destination.WriteHead(t.Context(), s, slow, change("slow")); !errors.Is(err, destination.ErrConflict) || !live(t, s).Holds(change("fast")) {
		t.Errorf("got %v", err)
	}
}

func TestWritersAndPrunersExcludeEachOtherUntilAMarkerExpires(t *testing.T) {
	s := destination.NewFolder(t.TempDir())
	enter := func(role destination.Role) error {
		done, err := destination.MarkBusy(t.Context(), s, role)
		if err == nil {
			t.Cleanup(done)
		}
		return err
	}
	sample.Must(t, enter(destination.Writer))
	sample.Must(t, enter(destination.Writer))
	sample.WantError(t, enter(destination.Pruner), "a release is being written")

	markers, err := s.List(t.Context(), ".satchel/busy")
	sample.Must(t, err)
	for i, date := range []time.Time{time.Now().Add(-2 * destination.MarkerLife), time.Now().AddDate(70, 0, 0)} {
		sample.Must(t, os.Chtimes(s.Path(markers[i].Path), time.Time{}, date))
	}
	sample.Must(t, enter(destination.Pruner))
	sample.WantError(t, enter(destination.Writer), "a prune is running")
}

func TestAKeyIsPrivateAndSurvivesAnEditor(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	public, err := destination.GenerateKey(path)
	sample.Must(t, err)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("got %v, %v", info.Mode(), err)
	}
	data, err := os.ReadFile(path)
	sample.Must(t, err)
	texts := []string{"\ufeff" + string(data), "\xff\xfe" + strings.Join(strings.Split(string(data), ""), "\x00") + "\x00"}
	for _, lineEnd := range []string{"\r\n", "\r", " ", `\n`, "\n\t"} {
		texts = append(texts, strings.ReplaceAll(string(data), "\n", lineEnd))
	}
	for _, text := range texts {
		sample.Must(t, os.WriteFile(path, []byte(text), 0o600))
		if key, err := destination.LoadKey(path); err != nil || !public.Equal(key.Public()) {
			t.Errorf("%q gave another key, or %v", text, err)
		}
	}
	for text, want := range map[string]string{"\n": "is empty", "-\x00-\x00": "save the file as UTF-8", "0123": "not the public key"} {
		sample.Must(t, os.WriteFile(path, []byte(text), 0o600))
		_, err = destination.LoadKey(path)
		sample.WantError(t, err, want)
	}
}

func TestLocationsMayEndInAHead(t *testing.T) {
	for text, want := range map[string]string{
		"dist": "dist ", "dist/qa.json": "dist qa", "live.json": ". live", "s3://b/p/": "s3://b/p/ ", "s3://b/qa.json": "s3://b/ qa",
		"https://h.example/a%20b/live.json?k=v": "https://h.example/a%20b?k=v live", "ftp://h.example": "", "s3:///p": "", "s3:/b/p": "", "a/b c.json": "", "": "",
	} {
		l, err := destination.ParseLocation(text)
		got := l.Folder + " " + l.Channel
		if err != nil {
			got = ""
		} else if l.URL != nil {
			got = l.URL.String() + got
		}
		if got != want {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestAHostGetsItsQueryAndErrorsDoNot(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.String() == "/game/live.json?token=secret" {
			w.WriteHeader(http.StatusForbidden)
		}
	}))
	u, err := url.Parse(server.URL + "/game?token=secret")
	sample.Must(t, err)
	host, err := destination.NewHost(u)
	sample.Must(t, err)
	_, missing := destination.ReadHead(t.Context(), host, "live")
	server.Close()
	_, down := destination.ReadHead(t.Context(), host, "live")
	if !errors.Is(missing, fs.ErrNotExist) || down == nil || errors.Is(down, fs.ErrNotExist) || strings.Contains(missing.Error()+down.Error(), "secret") {
		t.Errorf("got %v, and then %v", missing, down)
	}
	sample.WantError(t, missing, "403", "not public")
}
