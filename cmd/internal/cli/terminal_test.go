package cli

import (
	"bytes"
	"context"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/winnow/winnow/cmd/internal/textio"
)

// onTerminal runs the command as if its output were a terminal.
func onTerminal(ctx context.Context, args ...string) (stdout, stderr string, status int) {
	var out, errs bytes.Buffer
	a := &app{stdin: strings.NewReader(""), stdout: newOutput(&out, true), stderr: &errs}
	status = a.run(ctx, args)
	return out.String(), errs.String(), status
}

func TestTerminalGetsNoControlBytes(t *testing.T) {
	const key, value = "k\x1b[2J\tx", "\x1b]0;title\a\u009b\\é\r\nnext"
	dir := filepath.Join(t.TempDir(), "store")
	onTerminal(t.Context(), "put", dir, key, value)
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"get", dir, key}, `\x1b]0;title\a\u009b\é\r` + "\nnext\n"},
		{[]string{"scan", dir}, `k\x1b[2J\tx` + "\t" + `\x1b]0;title\a\u009b\\é\r\nnext` + "\n"},
		{[]string{"export", dir}, `\u001b]0;title\u0007\u009b`},
		{[]string{"export", dir, "--format=csv"}, `\x1b]0;title\a\u009b`},
		{[]string{"explain", dir, key}, `k\x1b[2J\tx`},
		{[]string{"get", dir + "\x1b", key}, `store\x1b`},
		{[]string{"backup", dir, "-"}, "a backup is binary"},
	} {
		stdout, stderr, _ := onTerminal(t.Context(), c.args...)
		if got := stdout + stderr; !strings.Contains(got, c.want) || strings.ContainsAny(got, "\x1b\a\r\u009b") {
			t.Errorf("%q printed %q, want %q", c.args, got, c.want)
		}
	}
}

func TestCharactersSurviveSplitWrites(t *testing.T) {
	var got bytes.Buffer
	out := newOutput(&got, true)
	for _, b := range []byte("é🌾\u009b\xF0\x9F") {
		_, _ = out.Write([]byte{b})
	}
	if err := out.flush(); err != nil || got.String() != `é🌾\u009b\xf0\x9f` {
		t.Errorf("got %q, %v", got.String(), err)
	}
}

func TestCharactersSurviveTheCutsInALongValue(t *testing.T) {
	for shift := range 8 {
		value := strings.Repeat("a", pieceSize-shift) + "🌾\u202e\x80\x80\x80\x80\x80\x80é"
		var got bytes.Buffer
		out := newOutput(&got, true)
		out.field([]byte(value), false)
		_, _ = out.Write([]byte(value))
		if err := out.flush(); err != nil || got.String() != textio.Escape(value)+textio.Defuse(value) {
			t.Errorf("shifted by %d: got %q, %v", shift, strings.ReplaceAll(got.String(), "aaaa", ""), err)
		}
	}
}

func TestSpellingAHugeValueTakesLittleMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("needs much data")
	}
	value := bytes.Repeat([]byte{1}, 4<<20)
	var largest largestWrite
	out := newOutput(&largest, true)
	out.field(value, false)
	out.field(value, true)
	_, _ = out.Write(value)
	if held := max(int(largest), cap(out.spelled), cap(out.partial)); held > 8*pieceSize {
		t.Errorf("held %d bytes at once", held)
	}
}

// largestWrite discards all but the size of its largest write.
type largestWrite int

func (l *largestWrite) Write(p []byte) (int, error) { return l.note(len(p)) }

func (l *largestWrite) WriteString(s string) (int, error) { return l.note(len(s)) }

func (l *largestWrite) note(n int) (int, error) {
	*l = max(*l, largestWrite(n))
	return n, nil
}

func TestProgressShowsOnlyForSlowWorkOnATerminal(t *testing.T) {
	for _, c := range []struct {
		terminal bool
		takes    time.Duration
		total    int64
		want     string
	}{
		{true, time.Second, 4096, "50%"},
		{true, time.Second, someBytes, "2.0 KiB"},
		{true, 2 * time.Second, noBytes, "[1s]"},
		{true, time.Millisecond, 4096, ""},
		{false, time.Second, 4096, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			var screen bytes.Buffer
			a := &app{stderr: &screen, stderrIsTerminal: c.terminal}
			_ = a.metering("Working", c.total, func(m *meter) error {
				m.bytes.Store(2048)
				time.Sleep(c.takes)
				return nil
			})
			got := screen.String()
			if !strings.Contains(got, c.want) || c.want == "" && got != "" || c.want != "" && !strings.HasSuffix(got, " \r") {
				t.Errorf("%+v drew %q", c, got)
			}
		})
	}
}
