package vfs_test

import (
	"runtime"
	"testing"

	"github.com/winnow/winnow/internal/vfs"
)

func TestHotCallsDoNotAllocate(t *testing.T) {
	if runtime.GOARCH == "wasm" {
		t.Skip("calls to the host allocate")
	}
	for name, x := range map[string]fixture{"OS": onOS(t), "Mem": {t, vfs.NewMem(), "."}} {
		f, p := x.create("a", "abcd"), make([]byte, 4)
		calls := map[string]func(){
			"ReadAt":  func() { _, _ = f.ReadAt(p, 0) },
			"WriteAt": func() { _, _ = f.WriteAt(p, 0) },
		}
		if m, err := f.Map(4); err == nil {
			defer m.Close()
			calls["Resident"] = func() { m.Resident(0) }
		}
		for call, run := range calls {
			if n := testing.AllocsPerRun(100, run); n != 0 {
				t.Errorf("%s of %s allocates %v times", call, name, n)
			}
		}
	}
}

func TestAppendingToMemCopiesLittle(t *testing.T) {
	const writes, chunk = 4096, 1024
	x := fixture{t, vfs.NewMem(), "."}
	f, p := x.create("a", ""), make([]byte, chunk)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for i := range int64(writes) {
		x.ok(errOf(f.WriteAt(p, i*chunk)))
	}
	runtime.ReadMemStats(&after)
	if got := after.TotalAlloc - before.TotalAlloc; got > 4*writes*chunk {
		t.Errorf("appending %d bytes allocated %d", writes*chunk, got)
	}
	x.fails("a write at an absurd offset", errOf(f.WriteAt(p, 1<<62)))
}
