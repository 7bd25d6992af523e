package cost

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
	"github.com/winnow/winnow/internal/vfs/faultfs"
)

func newMemory(t *testing.T, bytes int64) *winnow.Options {
	memory, err := winnow.NewMemory(bytes)
	Must(t, err)
	return &winnow.Options{Memory: memory}
}

func TestManyStoresStayWithinOneMemory(t *testing.T) {
	SkipIfShort(t)
	const budget, count, rounds, each = 8 << 20, 20, 12, 100
	before, opts, dir := liveHeap(), newMemory(t, budget), t.TempDir()
	var stores []*winnow.DB
	for i := range count {
		stores = append(stores, OpenStore(t, filepath.Join(dir, fmt.Sprint(i)), opts))
	}
	for round := range rounds {
		for i, db := range stores {
			PutRange(t, db, round*each, (round+1)*each, 1, valueOf(i, 1000))
			WantValue(t, db, Key(round), string(valueOf(i, 1000)))
		}
		if round%4 == 3 {
			wantHeapWithin(t, "while writing", before, budget*5/4)
		}
	}
	for _, db := range stores[1:] {
		Must(t, db.Close())
	}
	WantValue(t, stores[0], Key(1), string(valueOf(0, 1000)))
	if Must(t, stores[0].Close()); stores[0].Stats().CacheBytes != 0 {
		t.Errorf("closed stores leave %d bytes in the cache", stores[0].Stats().CacheBytes)
	}
}

func TestABusyStoreHasTheLargestMemtableFlushed(t *testing.T) {
	opts := newMemory(t, 4<<20)
	large, small, busy := MemStore(t, opts), MemStore(t, opts), MemStore(t, opts)
	PutRange(t, large, 0, 700, 1, valueOf(0, 1000))
	PutRange(t, small, 0, 10, 1, valueOf(0, 1000))
	PutRange(t, busy, 0, 400, 1, valueOf(0, 1000))
	WaitUntil(t, "the largest memtable is flushed", func() bool { return large.Stats().Flushes == 1 })
	if n := small.Stats().Flushes + busy.Stats().Flushes; n > 0 {
		t.Errorf("%d smaller memtables were flushed", n)
	}
}

func TestAStalledStoreHoldsUpNoOther(t *testing.T) {
	opts, resume := newMemory(t, 1<<20), make(chan struct{})
	defer close(resume)
	for range 2 {
		fsys := faultfs.Inject(vfs.NewMem(), func(op faultfs.Op) error {
			if faultfs.On("*.sst")(op) {
				<-resume
			}
			return nil
		})
		PutRange(t, OpenStore(t, "store", opts, OnFS(fsys)), 0, 170, 1, valueOf(0, 1000))
	}
	db := MemStore(t, opts)
	PutRange(t, db, 0, 3000, 1, valueOf(0, 1000))
	Must(t, errors.Join(db.Flush(), db.Health()))
}

func TestASlowReadHoldsUpNoOtherStore(t *testing.T) {
	opts, entered, resume := newMemory(t, 1<<20), make(chan struct{}), make(chan struct{})
	slow := KeyspaceOf(t, MemStore(t, opts), "slow", &winnow.MergeOperator{Name: "slow", Merge: func(dst, _, _ []byte) ([]byte, error) {
		select {
		case entered <- struct{}{}:
			<-resume
		case <-resume:
		}
		return dst, nil
	}})
	Must(t, errors.Join(slow.Merge(nil, nil), slow.Merge(nil, nil)))
	other := MemStore(t, opts)
	Together(t, 2, func(id int) error {
		if id == 0 {
			return ErrorOf(slow.Get(nil))
		}
		<-entered
		defer close(resume)
		return errors.Join(other.Put(nil, nil), other.Flush(), other.Close())
	})
}

func TestAFlushedMemtableIsGivenUpAtOnce(t *testing.T) {
	const budget = 4 << 20
	before, opts := liveHeap(), newMemory(t, budget)
	for range 12 {
		db := OpenStore(t, t.TempDir(), opts)
		PutRange(t, db, 0, 700, 1, valueOf(0, 1000))
		Must(t, db.Flush())
	}
	wantHeapWithin(t, "after the flushes", before, budget)
}

func TestAnIdleStoreWithOneKeyIsSmall(t *testing.T) {
	const count = 20
	OpenStore(t, t.TempDir(), nil) // what the process sets up once
	before, goroutines := liveHeap(), runtime.NumGoroutine()
	for range count {
		db := OpenStore(t, t.TempDir(), nil)
		Must(t, db.Put(Key(0), smallValue))
		wantFirst(t, db, Key(0))
	}
	WaitUntil(t, "the stores have no goroutines", func() bool { return runtime.NumGoroutine() <= goroutines })
	// The stripes of the counters follow the number of cores.
	wantHeapWithin(t, "in all", before, count*int64(200<<10+runtime.GOMAXPROCS(0)*5<<10))
}
