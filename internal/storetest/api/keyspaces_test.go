package api

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

func TestAnyNameIsAKeyspaceAndNoneIsAPath(t *testing.T) {
	dir := t.TempDir()
	names := []string{"\x00", "../../up", "/", "MANIFEST", "default", strings.Repeat("\xff", winnow.MaxNameSize)}
	db := OpenStore(t, dir, nil)
	for _, name := range slices.Backward(names) {
		Must(t, KeyspaceOf(t, db, name, nil).Put(nil, []byte(name)))
	}
	WantErr(t, ErrorOf(db.Keyspace(strings.Repeat("x", winnow.MaxNameSize+1), nil)), winnow.ErrTooLarge)
	Must(t, db.Close())
	WantErr(t, ErrorOf(db.Keyspaces()), winnow.ErrClosed)
	WantErr(t, ErrorOf(db.Keyspace("", nil)), winnow.ErrClosed)

	db = OpenStore(t, dir, &winnow.Options{ReadOnly: true})
	if got, err := db.Keyspaces(); err != nil || !slices.Equal(got, names) {
		t.Errorf("the keyspaces are %q: %v", got, err)
	}
	for _, name := range names {
		k := KeyspaceOf(t, db, name, nil)
		WantValue(t, k, nil, k.Name())
	}
	WantValue(t, KeyspaceOf(t, db, "", nil), nil, "")
	WantErr(t, ErrorOf(db.Keyspace("absent", nil)), winnow.ErrNotFound)
	WantErr(t, db.DropKeyspace("/"), winnow.ErrReadOnly)
}

func TestAKeyspaceKeepsItsOptions(t *testing.T) {
	fsys, value := vfs.NewMem(), bytes.Repeat([]byte("compressible "), 50)
	db := OpenStore(t, "store", nil, OnFS(fsys), Stepped)
	raw, err := db.Keyspace("raw", &winnow.KeyspaceOptions{Compression: winnow.NoCompression, Filter: winnow.FilterOptions{Disabled: true}})
	Must(t, err)
	usual := KeyspaceOf(t, db, "usual", nil)
	for i := range 1000 {
		Must(t, errors.Join(raw.Put(Key(i), value), usual.Put(Key(i), value)))
	}
	Must(t, db.Close())

	db = OpenStore(t, "store", &winnow.Options{Filter: winnow.FilterOptions{BitsPerKey: 20}}, OnFS(fsys), Stepped)
	compacted := func(name string) winnow.TableInfo {
		Must(t, KeyspaceOf(t, db, name, nil).Compact(t.Context(), winnow.Range{}))
		tables := db.Tables()
		return tables[slices.IndexFunc(tables, func(info winnow.TableInfo) bool { return info.Keyspace == name })]
	}
	if raw, usual := compacted("raw"), compacted("usual"); raw.BitsPerKey != 0 || usual.BitsPerKey < 19 || raw.Bytes < 5*usual.Bytes {
		t.Errorf("the tables are %+v and %+v", raw, usual)
	}
	Must(t, ErrorOf(db.Keyspace("raw", new(winnow.KeyspaceOptions))))
	if raw := compacted("raw"); raw.BitsPerKey < 19 {
		t.Errorf("under the store's options the table is %+v", raw)
	}
	for want, opts := range map[string]winnow.KeyspaceOptions{
		"KeyspaceOptions.Compression":       {Compression: 9},
		"KeyspaceOptions.Filter.BitsPerKey": {Filter: winnow.FilterOptions{BitsPerKey: 99}},
		"KeyspaceOptions.Merge":             {Merge: &winnow.MergeOperator{Name: "no function"}},
	} {
		if _, err := db.Keyspace("invalid", &opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %s", err, want)
		}
	}
}

func TestEveryHandleOfADroppedKeyspaceIsClosed(t *testing.T) {
	db := MemStore(t, nil, Stepped)
	k := KeyspaceOf(t, db, "k", winnow.Concat())
	Must(t, k.Put(Key(1), []byte("old")))
	snapshot, txn, loader, it := db.NewSnapshot(), db.Begin(), k.NewLoader(), k.NewIterator(winnow.Range{})
	var b winnow.Batch
	b.Put(Key(2), []byte("lost"))
	b.In(k).Put(Key(2), nil)
	Must(t, errors.Join(txn.Put(Key(2), []byte("lost")), txn.In(k).Put(Key(2), nil), loader.Put(Key(2), nil)))
	Must(t, errors.Join(db.DropKeyspace("k"), db.DropKeyspace("k")))
	again := KeyspaceOf(t, db, "k", nil)

	for call, err := range map[string]error{
		"Get": ErrorOf(k.Get(nil)), "GetMany": ErrorOf(k.GetMany(nil)), "Scan": ErrorOf(ScanAll(k.Scan(winnow.Range{}))),
		"Put": k.Put(nil, nil), "Merge": k.Merge(nil, nil), "DeleteRange": k.DeleteRange(winnow.Range{End: []byte{}}),
		"PutIfAbsent": ErrorOf(k.PutIfAbsent(nil, nil)), "Estimate": ErrorOf(k.Estimate(winnow.Range{})),
		"Compact": k.Compact(t.Context(), winnow.Range{}), "Explain": ErrorOf(k.Explain(nil)),
		"a snapshot's Get": ErrorOf(snapshot.In(k).Get(Key(1))), "a transaction's Get": ErrorOf(txn.In(k).Get(Key(2))),
		"Write": db.Write(&b), "a load's Commit": loader.Commit(t.Context()), "Commit": txn.Commit(),
	} {
		if !errors.Is(err, winnow.ErrClosed) {
			t.Errorf("%s returns %v", call, err)
		}
	}
	WantValue(t, db, Key(2), "")
	WantValue(t, again, Key(1), "")
	WantErr(t, again.Merge(nil, nil), winnow.ErrMerge)
	if !it.First() || string(it.Value()) != "old" {
		t.Errorf("an open iterator stands on %q: %v", it.Value(), it.Err())
	}
	Must(t, errors.Join(it.Close(), snapshot.Close()))
	if db.DropKeyspace("") == nil {
		t.Error("the default keyspace was dropped")
	}
}

func TestAKeyspaceOfAnotherStoreIsRefused(t *testing.T) {
	db := MemStore(t, nil, Stepped)
	own, foreign := KeyspaceOf(t, db, "k", nil), KeyspaceOf(t, MemStore(t, nil, Stepped), "k", nil)
	snapshot, txn := db.NewSnapshot(), db.Begin()
	var alone, mixed winnow.Batch
	alone.In(foreign).Put(nil, nil)
	mixed.In(foreign).Put(nil, nil)
	mixed.In(own).Put(nil, nil)
	for _, err := range []error{db.Write(&alone), db.Write(&mixed), ErrorOf(snapshot.In(foreign).Get(nil)), txn.In(foreign).Put(nil, nil)} {
		if err == nil || !strings.Contains(err.Error(), "another store") {
			t.Errorf("got %v", err)
		}
	}
	Must(t, errors.Join(txn.Put(nil, []byte("kept")), txn.Commit()))
	alone.Reset()
	alone.In(own).Delete(nil)
	Must(t, db.Write(&alone))
}

func TestAllYieldsTheOperationsOfOneKeyspace(t *testing.T) {
	k := KeyspaceOf(t, MemStore(t, nil, Stepped), "k", nil)
	var b winnow.Batch
	b.Put(Key(1), nil)
	b.In(k).Merge(Key(2), Key(3))
	b.In(k).In(nil).Delete(Key(4))
	describe := func(b *winnow.Batch) (ops string) {
		for op := range b.All() {
			ops += fmt.Sprintf("%d %s %s;", op.Kind, op.Key, op.Value)
		}
		return ops
	}
	if first, other := describe(&b), describe(b.In(k)); first != "1 key000000001 ;2 key000000004 ;" || other != "4 key000000002 key000000003;" || b.In(k).Len() != 3 {
		t.Errorf("got %q and %q", first, other)
	}
}

// Each batch adds 1 to a total and to one tenant's share. Tenants are dropped and made again meanwhile.
func TestKeyspacesComeAndGoBesideEverythingElse(t *testing.T) {
	db := MemStore(t, &winnow.Options{MemoryBudget: 1 << 20, MemtableSize: 32 << 10, Merge: winnow.SumInt64()}, SoonIdle, PartSize(4<<10))
	stable, total := KeyspaceOf(t, db, "stable", winnow.SumInt64()), []byte("total")
	Must(t, errors.Join(db.Merge(total, Int64(0)), stable.Merge(total, Int64(0))))
	tenant := func(i int) *winnow.Keyspace { return KeyspaceOf(t, db, fmt.Sprint("tenant ", i%3), winnow.SumInt64()) }
	unlessDropped := func(err error) error {
		if errors.Is(err, winnow.ErrClosed) {
			return nil
		}
		return err
	}
	stops := []func(){
		Meanwhile(t, func(i int) error { return errors.Join(db.DropKeyspace(tenant(i).Name()), db.Flush()) }),
		Meanwhile(t, func(i int) error { return unlessDropped(tenant(i).Compact(t.Context(), winnow.Range{})) }),
		Meanwhile(t, func(i int) error {
			l := tenant(i).NewLoader()
			defer l.Close()
			return unlessDropped(errors.Join(l.Put(Key(i), Int64(0)), l.Commit(t.Context())))
		}),
		Meanwhile(t, func(int) error {
			snapshot := db.NewSnapshot()
			defer snapshot.Close()
			if a, b := CountOf(t, snapshot, total), CountOf(t, snapshot.In(stable), total); a != b {
				return fmt.Errorf("one batch made the totals %d and %d", a, b)
			}
			return nil
		}),
	}
	var written atomic.Int64
	Together(t, 3, func(id int) error {
		var b winnow.Batch
		for i := range Sized(1500, 300) {
			b.Reset()
			b.Merge(total, Int64(1))
			b.In(tenant(i+id)).Merge(Key(i), Int64(1))
			b.In(stable).Merge(total, Int64(1))
			if err := db.Write(&b); err == nil {
				written.Add(1)
			} else if err := unlessDropped(err); err != nil {
				return err
			}
		}
		return nil
	})
	for _, stop := range stops {
		stop()
	}
	Must(t, errors.Join(db.WaitForCompaction(t.Context()), db.Health()))
	if got := CountOf(t, stable, total); got != int(written.Load()) {
		t.Errorf("the total is %d after %d batches", got, written.Load())
	}
}
