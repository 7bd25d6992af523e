package faultfs_test

import (
	"errors"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func errOf[T any](_ T, err error) error { return err }

// everyOperation calls each method that can fail, and closes all it opens.
func everyOperation(fsys vfs.FS) (err error) {
	note := func(e error) bool {
		err = errors.Join(err, e)
		return e == nil
	}
	closeIt := func(c interface{ Close() error }, e error) {
		if note(e) {
			note(c.Close())
		}
	}
	closeIt(fsys.Lock("LOCK"))
	if f, e := fsys.Create("a"); note(e) {
		note(errOf(f.WriteAt([]byte("abc"), 1)))
		note(errOf(f.ReadAt(make([]byte, 2), 0)))
		note(errOf(f.Size()))
		note(f.Truncate(3))
		note(f.Reserve(0, 8))
		closeIt(f.Map(8))
		closeIt(f.MapWritable(0, 8))
		note(f.Sync())
		note(f.Close())
	}
	note(fsys.Mkdir("d"))
	note(fsys.Link("a", "b"))
	note(fsys.Rename("b", "c"))
	closeIt(fsys.Open("c"))
	note(fsys.Remove("c"))
	note(errOf(fsys.Stat("a")))
	note(errOf(fsys.List("d")))
	note(fsys.SyncDir("d"))
	if root, e := fsys.Hold("."); note(e) {
		if d, e := root.WithMode(0o600).Hold("d"); note(e) {
			note(d.Exclude())
			note(d.LinkFrom(root, "a"))
			closeIt(d.OpenWritable(filepath.Join("d", "a")))
			if _, _, e := d.Space(); !errors.Is(e, errors.ErrUnsupported) {
				note(e)
			}
			note(d.Close())
		}
		note(root.Close())
	}
	return err
}

func newInjector(hook faultfs.Hook) *faultfs.Injector {
	return faultfs.Inject(faultfs.NewDisk(faultfs.Options{MapWritable: true}), hook)
}

func TestHookSeesEveryOperation(t *testing.T) {
	var got []string
	ok(everyOperation(newInjector(func(op faultfs.Op) error {
		got = append(got, op.String())
		return nil
	})))
	linked := filepath.Join("d", "a")
	want := []string{
		"#0 lock LOCK", "#1 unlock LOCK", "#2 create a", "#3 write a at 1+3", "#4 read a at 0+2", "#5 size a",
		"#6 truncate a at 3+0", "#7 reserve a at 0+8", "#8 map a at 0+8", "#9 unmap a", "#10 mapwritable a at 0+8",
		"#11 unmap a", "#12 sync a", "#13 close a", "#14 mkdir d", "#15 link a to b", "#16 rename b to c",
		"#17 open c", "#18 close c", "#19 remove c", "#20 stat a", "#21 list d", "#22 syncdir d",
		"#23 hold .", "#24 hold d", "#25 lock d", "#26 link a to " + linked, "#27 open " + linked,
		"#28 close " + linked, "#29 space d", "#30 close d", "#31 close .",
	}
	if !slices.Equal(got, want) {
		t.Errorf("the hook saw\n%q, want\n%q", got, want)
	}
}

func TestEveryOperationCanFailWithoutALeak(t *testing.T) {
	clean := newInjector(nil)
	ok(everyOperation(clean))
	for i := range clean.Stats().Ops {
		once := newInjector(faultfs.FailOnce(faultfs.From(i), syscall.EIO))
		always := newInjector(faultfs.FailAlways(faultfs.From(i), syscall.EIO))
		for _, j := range []*faultfs.Injector{once, always} {
			err := everyOperation(j)
			if s := j.Stats(); !errors.Is(err, syscall.EIO) || s.Descriptors != 0 || s.Mappings != 0 {
				t.Errorf("failing operation %d gave %v and left %+v", i, err, s)
			}
		}
		if o, a := once.Stats(), always.Stats(); o.Failed != 1 || a.Failed != a.Ops-i {
			t.Errorf("from operation %d: once %+v, always %+v", i, o, a)
		}
		always.SetHook(nil)
		must(always.Lock("LOCK"))
	}
}

func TestFailedWriteLeavesNothingOrHalf(t *testing.T) {
	for cause, want := range map[error]string{syscall.ENOSPC: "", faultfs.Short(syscall.ENOSPC): "ab"} {
		j := newInjector(faultfs.FailAlways(faultfs.On("*.log", faultfs.OpWrite), cause))
		durable(j, "1.sst", "unaffected")
		n, err := must(j.Create("2.log")).WriteAt([]byte("abcd"), 0)
		if got := read(j, "2.log"); !errors.Is(err, syscall.ENOSPC) || n != len(want) || got != want {
			t.Errorf("WriteAt returned %d, %v and left %q, want %q", n, err, got, want)
		}
	}
}

func TestBlockedOperationHoldsUpNoOther(t *testing.T) {
	blocked, release, done := make(chan struct{}), make(chan struct{}), make(chan error)
	j := newInjector(func(op faultfs.Op) error {
		if op.Name == "slow" {
			close(blocked)
			<-release
		}
		return nil
	})
	go func() { done <- j.Mkdir("slow") }()
	<-blocked
	ok(j.Mkdir("fast"))
	if got := must(j.List(".")); !slices.Equal(got, []string{"fast"}) {
		t.Errorf("with one operation blocked, the root lists %q", got)
	}
	close(release)
	ok(<-done)
}

func TestOnlyMutatingKindsChangeAnImage(t *testing.T) {
	d := faultfs.NewDisk(faultfs.Options{MapWritable: true})
	var last faultfs.Op
	var before []string
	ok(everyOperation(faultfs.Inject(d, func(op faultfs.Op) error {
		var now []string
		for seed := range uint64(20) {
			now = append(now, contents("LOCK", "a", "b", "c")(d.PowerLoss(seed)))
		}
		if op.Index > 0 && !last.Kind.Mutates() && !slices.Equal(before, now) {
			t.Errorf("%v changed what a crash leaves", last)
		}
		last, before = op, now
		return nil
	})))
}

func TestDescriptorsAreCountedAndLimited(t *testing.T) {
	j := newInjector(nil)
	j.LimitDescriptors(2)
	f, lock := durable(j, "f", ""), must(j.Lock("LOCK"))
	if _, err := j.Open("f"); !errors.Is(err, syscall.EMFILE) {
		t.Errorf("opening past the limit gave %v", err)
	}
	ok(lock.Close())
	ok(lock.Close())
	ok(f.Close())
	must(j.Open("f"))
	if s := j.Stats(); s.Descriptors != 1 || s.PeakDescriptors != 2 {
		t.Errorf("got %+v, want 1 descriptor and a peak of 2", s)
	}
}

func TestDirTakesADescriptor(t *testing.T) {
	j := newInjector(nil)
	j.LimitDescriptors(1)
	d := must(j.WithMode(0o600).Hold("."))
	ok(d.Exclude())
	for _, err := range []error{errOf(j.Hold(".")), errOf(d.Create("f"))} {
		if !errors.Is(err, syscall.EMFILE) {
			t.Errorf("opening past the limit gave %v", err)
		}
	}
	ok(d.Close())
	must(j.Hold("."))
}

func TestFailedSyncOfAReopenedFileIsNotMadeGood(t *testing.T) {
	d := faultfs.NewDisk(faultfs.Options{})
	ok(durable(d, "f", "old").Close())
	dir := must(faultfs.Inject(d, faultfs.FailOnce(faultfs.On("f", faultfs.OpSync), syscall.EIO)).Hold("."))
	f := must(dir.OpenWritable("f"))
	must(f.WriteAt([]byte("new"), 0))
	if err := f.Sync(); !errors.Is(err, syscall.EIO) {
		t.Fatalf("Sync gave %v", err)
	}
	ok(f.Sync())
	for seed := range uint64(20) {
		if read(d.PowerLoss(seed), "f") == "old" {
			return
		}
	}
	t.Error("no power loss took the write")
}

func TestReadsAreCountedWithMapHidden(t *testing.T) {
	j := newInjector(nil)
	j.HideMap(true)
	f := durable(j, "f", "abcde")
	if _, err := f.Map(5); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("Map returned %v", err)
	}
	read(j, "f")
	j.ResetReads()
	read(j, "f")
	_, _ = f.ReadAt(make([]byte, 9), 3)
	if got := j.Reads(); len(got) != 1 || got["f"] != (faultfs.Reads{Calls: 2, Bytes: 7}) {
		t.Errorf("got %+v, want 2 calls and 7 bytes", got)
	}
}
