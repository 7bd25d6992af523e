package dbbench

import (
	"errors"
	"strings"
	"testing"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/internal/workload"
)

// sampledKey returns a key that v tracks.
func sampledKey(v *versions) []byte {
	for record := uint64(0); ; record++ {
		key := workload.CounterKeys(16).Append(nil, record)
		if k := v.lock(key); k != nil {
			k.mu.Unlock()
			return key
		}
	}
}

// readers are all the ways to read t.key, where that is the only key of the store.
func readers(s *session) map[string]func(*thread) error {
	return map[string]func(*thread) error{
		"get":     func(t *thread) error { return t.get(mayExist) },
		"getMany": func(t *thread) error { return t.getMany([][]byte{t.key}, []expectation{mayExist}) },
		"seek":    func(t *thread) error { return t.seek(mayExist, 1, forwards) },
		"scan":    func(t *thread) error { return errors.Join(readSeq(s).start(t)(), t.closeIterator()) },
	}
}

func TestAStoreThatLosesAWriteIsCaught(t *testing.T) {
	put := func(t *thread) error { return putChange(t, nil) }
	remove := func(t *thread) error { return deleteChange(t, nil) }
	inBatch := func(apply change) func(*thread) error {
		return func(t *thread) error {
			var b winnow.Batch
			return errors.Join(apply(t, &b), t.endWrite(t.db.Write(&b)))
		}
	}
	earlierRun := func(version uint64) func(*thread) error {
		return func(t *thread) error {
			t.inherited = true
			return t.db.Put(t.key, t.values.AppendVersion(nil, t.key, 100, version))
		}
	}
	for name, c := range map[string]struct {
		first, lost func(*thread) error
		want        string
	}{
		"an overwrite":             {put, put, "stale value"},
		"an overwrite in a batch":  {put, inBatch(putChange), "stale value"},
		"a deletion":               {put, remove, "stale value"},
		"a deletion in a batch":    {put, inBatch(deleteChange), "stale value"},
		"a put after a deletion":   {remove, put, "did not find"},
		"over an untracked value":  {earlierRun(0), put, "stale value"},
		"over another run's value": {earlierRun(workload.MaxVersion), put, "stale value"},
	} {
		t.Run(name, func(t *testing.T) {
			db, err := winnow.Open("", &winnow.Options{InMemory: true})
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()
			s := &session{
				plan:  &plan{config: &config{}, home: &home{contents: contents{LargestValue: 100}}},
				store: &store{db: db}, versions: newVersions(1000, 1),
			}
			if err := s.store.openSpaces(); err != nil {
				t.Fatal(err)
			}
			th := s.newThread(0, 1, s.newValues(100), s.valueCheck())
			th.key = sampledKey(s.versions)
			err = errors.Join(c.first(th), th.get(mayExist))
			before, absent := db.Get(th.key)
			err = errors.Join(err, c.lost(th))
			for _, read := range readers(s) {
				err = errors.Join(err, read(th))
			}
			if absent != nil {
				err = errors.Join(err, db.Delete(th.key))
			} else {
				err = errors.Join(err, db.Put(th.key, before))
			}
			if err != nil {
				t.Fatal("before the write was undone:", err)
			}
			for way, read := range readers(s) {
				if way == "scan" && absent != nil {
					continue // it checks only what it finds
				}
				if err := read(th); err == nil || !strings.Contains(err.Error(), c.want) {
					t.Errorf("%s: got %v, want %q", way, err, c.want)
				}
			}
		})
	}
}

func TestWritesThatOverlapMayTakeEffectInAnyOrder(t *testing.T) {
	v := newVersions(1000, 1)
	key := sampledKey(v)
	k, old := v.beginWrite(key, false)
	v.endWrite(k)
	_, first := v.beginWrite(key, false)
	_, second := v.beginWrite(key, false)
	during := v.now()
	if v.isStale(key, old, during) {
		t.Error("a value is stale before the write that replaces it has ended")
	}
	v.endWrite(k)
	v.endWrite(k)
	if v.isStale(key, old, during) {
		t.Error("a value is stale for a read that began before it was replaced")
	}
	if now := v.now(); !v.isStale(key, old, now) || v.isStale(key, first, now) || v.isStale(key, second, now) {
		t.Error("after both writes, only the value before them should be stale")
	}
	v.beginWrite(key, true)
	if v.mustExist(key, v.now()) {
		t.Error("a key must exist while it is being deleted")
	}
}
