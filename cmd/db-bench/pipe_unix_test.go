//go:build unix

package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestAClosedPipeEndsQuietlyAndCleansUp(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	r.Close()

	temp := t.TempDir()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "db-bench") // on the path that TestMain sets
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "TMPDIR="+temp), w, &stderr
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != 141 || stderr.Len() > 0 {
		t.Errorf("ended with %v and printed %q", err, stderr.String())
	}
	if left, err := os.ReadDir(temp); err != nil || len(left) > 0 {
		t.Errorf("left behind %v (%v)", left, err)
	}
}
