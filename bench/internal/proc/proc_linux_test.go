package proc

import (
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func TestPeakOutlivesTheMemory(t *testing.T) {
	const size = 64 << 20
	watch, err := WatchMemory()
	if err != nil {
		t.Fatal(err)
	}
	defer watch.Close()
	before, _ := watch.Peak() // a failure would last until the check below
	memory, err := syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < size; i += 4096 {
		memory[i] = 1
	}
	_, _ = watch.Peak()
	if err := syscall.Munmap(memory); err != nil {
		t.Fatal(err)
	}
	if peak, err := watch.Peak(); err != nil || peak-before < size*9/10 {
		t.Errorf("the peak grew by %d, %v; want about %d", peak-before, err, size)
	}
}

func TestHolesTakeNoSpace(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "sparse")
	if err := os.WriteFile(path, []byte("data"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, 1<<30); err != nil {
		t.Fatal(err)
	}
	if space, err := Allocated(dir); err != nil || space > 4<<20 {
		t.Errorf("got %d, %v; want a few blocks", space, err)
	}
}

func TestIdleComesAfterBackgroundWork(t *testing.T) {
	var done atomic.Bool
	started := make(chan struct{})
	go func() {
		close(started)
		for start := time.Now(); time.Since(start) < 400*time.Millisecond; {
			continue
		}
		done.Store(true)
	}()
	<-started
	if err := WaitUntilIdle(120 * time.Millisecond); err != nil || !done.Load() {
		t.Errorf("returned %v with the work done: %v", err, done.Load())
	}
}
