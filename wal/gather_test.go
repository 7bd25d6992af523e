package wal

import (
	"runtime"
	"testing"

	"github.com/winnow/winnow/internal/vfs"
)

func TestASharedSyncDoesNotWaitForAppendsToEnd(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that the two goroutines take turns
	w, err := Create(vfs.NewMem(), "log", Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	w.group = 2
	synced := make(chan error, 1)
	go func() { synced <- w.Sync() }()
	for appends := 0; len(synced) == 0; appends++ {
		if _, err := w.Append([]byte("record")); err != nil || appends > 20 {
			t.Fatalf("the sync has not ended after %d appends (error: %v)", appends, err)
		}
		runtime.Gosched()
	}
	if err := <-synced; err != nil {
		t.Fatal(err)
	}
}
