//go:build !etcd

package main

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) != "" {
		serveChild()
		return
	}
	m.Run()
}

func TestEveryRowRuns(t *testing.T) {
	var out strings.Builder
	s := settings{dir: t.TempDir(), rows: "load,failover,snapshot", clients: 4, keys: 10, rounds: 1, duration: 200 * time.Millisecond, snapshotMiB: 1}
	if err := run(&out, s); err != nil {
		t.Fatal(err)
	}
	if rows := strings.Count(out.String(), "\n| "); rows != 8 {
		t.Fatalf("got %d rows and headings after the first:\n%s", rows, &out)
	}
}

func TestAWrongAnswerFailsTheJob(t *testing.T) {
	c := client{get: func(_ context.Context, key []byte) ([]byte, error) { return key, nil }}
	if _, err := c.run(Job{reads, 1, 1, time.Minute, time.Minute}); err == nil {
		t.Fatal("it passed")
	}
}
