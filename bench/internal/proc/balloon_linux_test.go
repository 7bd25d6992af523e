package proc

import (
	"runtime"
	"strings"
	"testing"
)

func TestBalloonLeavesWhatIsAskedOrSaysWhyNot(t *testing.T) {
	const meminfo = "MemTotal: 9000 kB\nMemAvailable:   4096 kB\nSwapTotal:  0 kB\n"
	if size, err := balloonSize([]byte(meminfo), 1<<20); size != 3<<20 || err != nil {
		t.Errorf("got %d, %v; want 3 MiB", size, err)
	}
	for want, text := range map[string]string{
		"only 4 MiB": meminfo,
		"swapped":    "MemAvailable: 9000 kB\nSwapTotal: 1 kB\n",
		"SwapTotal":  "MemAvailable: 9000 kB\n",
	} {
		if _, err := balloonSize([]byte(text), 5<<20); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestBalloonIsResident(t *testing.T) {
	const size = 32 << 20
	watch, err := WatchMemory()
	if err != nil {
		t.Fatal(err)
	}
	defer watch.Close()
	before, err := watch.Peak()
	if err != nil {
		t.Fatal(err)
	}
	release, err := occupy(size)
	if err != nil {
		t.Fatal(err)
	}
	if after, err := watch.Peak(); err != nil || after-before < size/2 {
		t.Errorf("resident memory went from %d to %d: %v", before, after, err)
	}
	if err := release(); err != nil {
		t.Error(err)
	}
}

func TestPeakLiveHeapCountsWhatWorkHolds(t *testing.T) {
	const size = 32 << 20
	peak, err := PeakLiveHeap(func() error {
		held := make([]byte, size)
		runtime.GC()
		runtime.KeepAlive(held)
		return nil
	})
	if err != nil || peak < size {
		t.Errorf("got %d, %v; want at least %d", peak, err, size)
	}
}
