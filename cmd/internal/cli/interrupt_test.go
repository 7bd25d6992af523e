//go:build unix

package cli

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// newWorkDir returns a directory that holds only a store, and that store.
func newWorkDir(t *testing.T) (work, store string) {
	t.Helper()
	work = t.TempDir()
	store = filepath.Join(work, "store")
	if err := fill(store, 20000); err != nil {
		t.Fatal(err)
	}
	return work, store
}

func checkUntouched(t *testing.T, work, store string) {
	t.Helper()
	if entries, err := os.ReadDir(work); err != nil || len(entries) != 1 {
		t.Errorf("left behind: %v, %v", entries, err)
	}
	if count, stderr, _ := onTerminal(t.Context(), "scan", store, "--count"); count != "20000\n" {
		t.Errorf("the store has %q keys: %s", count, stderr)
	}
}

func TestInterruptedCommandsLeaveNothing(t *testing.T) {
	work, store := newWorkDir(t)
	target, backup, export := filepath.Join(work, "new"), filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "export")
	onTerminal(t.Context(), "backup", store, backup)
	onTerminal(t.Context(), "export", store, export, "--end=k000009")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, args := range [][]string{
		{"scan", store}, {"check", store}, {"compact", store}, {"export", store, target}, {"backup", store, target},
		{"checkpoint", store, target}, {"repair", store, target}, {"restore", target, backup},
		{"import", target, export}, {"import", store, export, "--replace"},
	} {
		if _, stderr, status := onTerminal(ctx, args...); status != exitError || !strings.Contains(stderr, "interrupted") {
			t.Errorf("%s: status %d, %q", args[0], status, stderr)
		}
		checkUntouched(t, work, store)
	}
}

func TestSignalEndsAWaitForInput(t *testing.T) {
	work, store := newWorkDir(t)
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		for _, args := range [][]string{{"import", store, "-"}, {"import", filepath.Join(work, "new"), "-"}, {"put", store, "key"}} {
			var stderr bytes.Buffer
			cmd := exec.Command("winnow", args...)
			cmd.Stderr = &stderr
			stdin, err := cmd.StdinPipe()
			if err != nil || cmd.Start() != nil {
				t.Fatal("cannot start the command")
			}
			// More than a pipe holds, so the command is reading when this returns.
			if _, err := stdin.Write([]byte("key,value\n" + strings.Repeat("a,b\n", 1<<18))); err != nil {
				t.Fatal(err)
			}
			if err := cmd.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != exitError || !strings.Contains(stderr.String(), "interrupted") {
				t.Errorf("%s after %v: %v, %q", args[0], signal, cmd.ProcessState, stderr.String())
			}
			checkUntouched(t, work, store)
		}
	}
}

func TestClosedPipeEndsQuietly(t *testing.T) {
	_, store := newWorkDir(t)
	r, w, err := os.Pipe()
	if err != nil || r.Close() != nil {
		t.Fatal("cannot make a pipe")
	}
	defer w.Close()
	for _, args := range [][]string{{"scan", store}, {"get", store, "k000001"}, {"export", store}, {"stats", store}, {"--help"}, {"backup", store, "-"}} {
		var stderr bytes.Buffer
		cmd := exec.Command("winnow", args...)
		cmd.Stdout, cmd.Stderr = w, &stderr
		err := cmd.Run()
		if quiet := err == nil && stderr.Len() == 0; quiet == (args[0] == "backup") {
			t.Errorf("%s: %v, %q", args[0], err, stderr.String())
		}
	}
}
