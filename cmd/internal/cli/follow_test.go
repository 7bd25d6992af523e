//go:build unix

package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
	. "github.com/winnow/winnow/internal/storetest"
)

// start runs the command in another process, and returns its output and messages together.
func start(t *testing.T, args ...string) (*exec.Cmd, *bufio.Reader) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "winnow", args...)
	out, err := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	Must(t, errors.Join(err, cmd.Start()))
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd, bufio.NewReader(out)
}

// interrupt returns the rest of the output of a command that must end well.
func interrupt(t *testing.T, cmd *exec.Cmd, out io.Reader) string {
	t.Helper()
	Must(t, cmd.Process.Signal(os.Interrupt))
	rest, err := io.ReadAll(out)
	if err = errors.Join(err, cmd.Wait()); err != nil {
		t.Fatalf("%v: %s", err, rest)
	}
	return string(rest)
}

func TestWatchFollowsAWriterInAnotherProcess(t *testing.T) {
	dir := t.TempDir()
	db := OpenStore(t, dir, &winnow.Options{FeedBytes: 1 << 20, MemtableSize: 16 << 10})
	var line struct {
		Position string
		Ops      []struct {
			Key   string
			Value []byte `json:"value_base64"`
		}
	}
	cmd, out := start(t, "watch", dir)
	lines := json.NewDecoder(out)
	Must(t, lines.Decode(&line))
	value := func(i int) []byte { return append(Noise(i, 500), 0) }
	for i := range 100 {
		Must(t, db.Put(Key(i), value(i)))
	}
	Must(t, db.Sync())
	for i := range 100 {
		if i == 50 {
			Must(t, cmd.Process.Kill())
			cmd, out = start(t, "watch", dir, "--after", line.Position)
			lines = json.NewDecoder(out)
		}
		Must(t, lines.Decode(&line))
		if len(line.Ops) != 1 || line.Ops[0].Key != string(Key(i)) || !bytes.Equal(line.Ops[0].Value, value(i)) {
			t.Fatalf("change %d is %+v", i, line)
		}
	}
	if rest := interrupt(t, cmd, out); rest != "" {
		t.Errorf("it ended with %q", rest)
	}
}

func TestFollowBacksUpAWriterInAnotherProcess(t *testing.T) {
	work := t.TempDir()
	dir, place := filepath.Join(work, "store"), filepath.Join(work, "place")+"/"
	db := OpenStore(t, dir, &winnow.Options{FeedBytes: 1 << 20})
	cmd, out := start(t, "backup", dir, place, "--follow")
	await := func(pattern string) {
		WaitUntil(t, pattern, func() bool {
			found, _ := filepath.Glob(place + pattern)
			return len(found) > 0
		})
	}
	await("bases/*1")
	Must(t, errors.Join(db.Put([]byte("k"), []byte("first")), db.Sync()))
	await("segments/*0")
	between := time.Now().Format(time.RFC3339Nano)
	Must(t, errors.Join(db.Put([]byte("k"), []byte("second")), db.Flush()))
	if messages := interrupt(t, cmd, out); !strings.Contains(messages, "has all the durable writes") {
		t.Errorf("it said %q", messages)
	}
	for want, flags := range map[string][]string{"first": {"--at", between}, "second": nil} {
		restored := filepath.Join(work, want)
		_, stderr, _ := onTerminal(t.Context(), append([]string{"restore", restored, place}, flags...)...)
		if got, _, _ := onTerminal(t.Context(), "get", restored, "k"); got != want+"\n" {
			t.Errorf("got %q, want %s: %s", got, want, stderr)
		}
	}
}

func TestFollowTellsOfAnOutageOnceAMinute(t *testing.T) {
	var stderr bytes.Buffer
	r := lagReporter{app: &app{stderr: &stderr}, meter: new(meter)}
	for second := range 100 {
		status := backup.StreamStatus{Lag: time.Second}
		if 5 <= second && second < 90 {
			status = backup.StreamStatus{Lag: time.Duration(second) * time.Second, Err: errors.New("no route")}
		}
		if r.report(status); *r.meter.label.Load() != fmt.Sprintf("Following, %v behind", status.Lag) {
			t.Fatalf("the label is %q", *r.meter.label.Load())
		}
	}
	const rest = " behind, and will be tried again: no route\n"
	if want := "The backup is 5s" + rest + "The backup is 1m5s" + rest + "The backup works again.\n"; stderr.String() != want {
		t.Errorf("got %q", stderr.String())
	}
}
