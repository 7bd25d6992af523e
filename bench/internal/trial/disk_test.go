package trial

import (
	"errors"
	"os"
	"testing"

	"github.com/winnow/winnow/bench/internal/proc"
)

func TestDiskRowsCountWhatThePageCacheLacks(t *testing.T) {
	r := newLyingRunner(t, tiny, truthful, "disk-get-read")
	if err := inOrder(func() error { return r.run(load) }, func() error { return r.run(reopen) }); err != nil {
		t.Fatal(err)
	}
	if err := proc.Evict(r.path(loaded)); errors.Is(err, proc.ErrResident) {
		t.Skip("the temporary directory is in memory")
	}
	if err := r.open(loaded, false); err != nil {
		t.Fatal(err)
	}
	defer r.close()
	// The task's only operation reads every file of the store from the disk.
	reread := func(w *worker) int {
		w.check(proc.Evict(r.path(loaded)))
		w.check(os.CopyFS(t.TempDir(), os.DirFS(r.path(loaded))))
		return 1
	}
	if err := r.measureDiskReads("disk-get", taskGroup{size: 1, task: reread}); err != nil {
		t.Fatal(err)
	}
	if got := r.figures["disk-get-read"]; got < 4 {
		t.Errorf("%v KiB read, want at least a page", got)
	}
}
