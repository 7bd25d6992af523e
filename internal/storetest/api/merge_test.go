package api

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
	"github.com/winnow/winnow/internal/vfs"
)

// joined puts commas between values, and fails on those that say so.
var joined = &winnow.MergeOperator{Name: "joined", Merge: func(dst, older, newer []byte) ([]byte, error) {
	all := slices.Concat(older, []byte(","), newer)
	if bytes.Contains(all, []byte("panic")) {
		panic("told to")
	}
	if bytes.Contains(all, []byte("fail")) {
		return nil, errors.New("told to")
	}
	return append(dst, all...), nil
}}

func TestAMalformedOperandIsRefusedAtTheWrite(t *testing.T) {
	db := MemStore(t, &winnow.Options{Merge: winnow.SumInt64()}, Stepped)
	plain, txn := KeyspaceOf(t, db, "plain", nil), db.Begin()
	var b winnow.Batch
	b.Put(Key(1), Key(1))
	b.Merge(Key(2), []byte("1"))
	for _, err := range []error{db.Merge(Key(2), nil), db.Merge(Key(2), nil, winnow.KeepTTL()), db.Write(&b), txn.Merge(Key(2), nil), plain.Merge(Key(2), Int64(1))} {
		WantErr(t, err, winnow.ErrMerge)
	}
	Must(t, errors.Join(txn.Merge(Key(3), Int64(-2)), txn.Commit()))
	WantValue(t, db, Key(1), "")
	if got := CountOf(t, db, Key(3)); got != -2 {
		t.Errorf("got %d", got)
	}
}

func TestMergesAndKeyspacesNeedFormat2(t *testing.T) {
	fsys := vfs.NewMem()
	db := OpenStore(t, "store", &winnow.Options{Format: 1}, OnFS(fsys), Stepped)
	errs := []error{db.Merge(nil, nil), ErrorOf(db.Keyspace("k", nil))}
	Must(t, db.Close())
	for _, err := range append(errs, ErrorOf(TryOpen("store", &winnow.Options{Merge: winnow.Concat()}, OnFS(fsys)))) {
		if WantErr(t, err, errors.ErrUnsupported); !strings.Contains(err.Error(), "Options.Format") {
			t.Errorf("%v does not say what to do", err)
		}
	}
	db = OpenStore(t, "store", &winnow.Options{Format: 2, Merge: winnow.Concat()}, OnFS(fsys), Stepped)
	Must(t, db.Merge(nil, nil))
}

func TestWithoutItsOperatorAStoreLosesNothing(t *testing.T) {
	fsys := vfs.NewMem()
	db := OpenStore(t, "store", &winnow.Options{Merge: joined}, OnFS(fsys), Stepped)
	Must(t, errors.Join(db.Put(Key(1), []byte("a")), db.Put(Key(2), []byte("plain")), db.Flush(), db.Merge(Key(1), []byte("b")), db.Flush()))
	Must(t, errors.Join(db.Merge(Key(1), []byte("c")), KeyspaceOf(t, db, "sums", winnow.SumInt64()).Merge(nil, Int64(7)), db.Close()))
	WantErr(t, ErrorOf(TryOpen("store", &winnow.Options{Merge: winnow.Concat()}, OnFS(fsys))), winnow.ErrMerge)

	db = OpenStore(t, "store", nil, OnFS(fsys), Stepped)
	Must(t, errors.Join(db.Compact(t.Context(), winnow.Range{}), db.Check(t.Context())))
	for _, err := range []error{ErrorOf(db.Get(Key(1))), ErrorOf(ScanAll(db.Scan(winnow.Range{}))), db.Merge(Key(1), nil)} {
		if WantErr(t, err, winnow.ErrMerge); !strings.Contains(err.Error(), `"joined"`) {
			t.Errorf("%v does not name the operator", err)
		}
	}
	WantValue(t, db, Key(2), "plain")
	if keys, err := ScanAll(db.Scan(winnow.Range{}, winnow.KeysOnly())); len(keys) != 2 || CountOf(t, KeyspaceOf(t, db, "sums", nil), nil) != 7 {
		t.Errorf("%d keys: %v", len(keys), err)
	}
	Must(t, CheckpointOn(t.Context(), db, fsys, "checkpoint"))
	Must(t, RestoreOn(t.Context(), fsys, "restored", nil, bytes.NewReader(BackupOf(t, db))))
	WantErr(t, RestoreOn(t.Context(), fsys, "refused", &winnow.Options{Merge: winnow.Concat()}, bytes.NewReader(BackupOf(t, db))), winnow.ErrMerge)
	Must(t, db.Close())
	Must(t, ErrorOf(RepairOn(t.Context(), fsys, "store", "repaired")))
	for _, dir := range []string{"store", "checkpoint", "restored", "repaired"} {
		db := OpenStore(t, dir, &winnow.Options{Merge: joined}, OnFS(fsys), Stepped)
		Must(t, db.Merge(Key(1), []byte("d")))
		WantValue(t, db, Key(1), "a,b,c,d")
	}
}

func TestAnOperatorThatFailsLosesNoOperand(t *testing.T) {
	for _, bad := range []string{"fail", "panic"} {
		fsys := vfs.NewMem()
		db := OpenStore(t, "store", &winnow.Options{Merge: joined}, OnFS(fsys), Stepped)
		operands := []string{"a", "b", "c", bad, "d", "e", "f", "g", "h"}
		for _, operand := range operands {
			Must(t, errors.Join(db.Merge(Key(1), []byte(operand)), db.Merge(Key(2), []byte(operand)), db.Merge(Key(3), []byte("x"))))
		}
		for range 2 {
			WantErr(t, ErrorOf(db.Get(Key(1))), winnow.ErrMerge)
			WantValue(t, db, Key(3), "x"+strings.Repeat(",x", 8))
			Must(t, errors.Join(db.Compact(t.Context(), winnow.Range{}), db.Health()))
		}
		Must(t, errors.Join(db.Put(Key(2), []byte("mended")), db.Merge(Key(2), []byte("z"))))
		WantValue(t, db, Key(2), "mended,z")
		Must(t, db.Close())

		mended := &winnow.MergeOperator{Name: joined.Name, Merge: func(dst, older, newer []byte) ([]byte, error) {
			return slices.Concat(dst, older, []byte(","), newer), nil
		}}
		WantValue(t, OpenStore(t, "store", &winnow.Options{Merge: mended}, OnFS(fsys), Stepped), Key(1), strings.Join(operands, ","))
	}
}

func TestOperandsWithATTLCountASlidingWindow(t *testing.T) {
	var clock FakeClock
	db := MemStore(t, &winnow.Options{Merge: winnow.SumInt64(), Now: clock.Now}, Stepped)
	for minute := range 200 {
		Must(t, db.Merge(nil, Int64(1), winnow.WithTTL(time.Hour)))
		if minute%45 == 0 {
			Must(t, db.Compact(t.Context(), winnow.Range{}))
		}
		if _, expiry, _ := db.GetWithExpiry(nil); CountOf(t, db, nil) != min(minute+1, 60) || !expiry.Equal(clock.Now().Add(time.Hour)) {
			t.Fatalf("in minute %d the count is %d, until %v", minute, CountOf(t, db, nil), expiry)
		}
		clock.Advance(time.Minute)
	}
	clock.Advance(time.Hour)
	WantValue(t, db, nil, "")
	if Must(t, db.WaitForCompaction(t.Context())); db.Compact(t.Context(), winnow.Range{}) != nil || len(db.Tables()) > 0 {
		t.Errorf("expired operands are left in %v", db.Tables())
	}
}

func TestMergesInTransactionsDoNotConflict(t *testing.T) {
	const writers, each = 4, 300
	db := MemStore(t, &winnow.Options{MemoryBudget: 256 << 10, MemtableSize: 8 << 10, Merge: winnow.SumInt64()})
	Must(t, db.Put(nil, Int64(0)))
	seen := 0
	stop := Meanwhile(t, func(int) error {
		before := seen
		if seen = CountOf(t, db, nil); seen < before {
			return errors.New("the count fell")
		}
		return nil
	})
	Together(t, writers, func(int) (err error) {
		for i := 0; i < each && err == nil; i++ {
			txn := db.Begin()
			err = errors.Join(txn.Merge(nil, Int64(1)), txn.Commit())
		}
		return err
	})
	if stop(); CountOf(t, db, nil) != writers*each {
		t.Errorf("the count is %d", CountOf(t, db, nil))
	}
}

func TestTheOperatorNeverHoldsUpAWriter(t *testing.T) {
	entered, resume := make(chan struct{}), make(chan struct{})
	db := MemStore(t, &winnow.Options{Merge: &winnow.MergeOperator{Name: "slow", Merge: func(dst, older, newer []byte) ([]byte, error) {
		select {
		case entered <- struct{}{}:
			<-resume
		case <-resume:
		}
		return slices.Concat(dst, older, newer), nil
	}}})
	Must(t, errors.Join(db.Merge(nil, []byte("a")), db.Merge(nil, []byte("b"))))
	Together(t, 2, func(id int) error {
		if id == 0 {
			return ErrorOf(db.CompareAndSwap(nil, []byte("ab"), []byte("too late")))
		}
		<-entered
		defer close(resume)
		return db.Merge(nil, []byte("c"))
	})
	WantValue(t, db, nil, "abc")
}

func TestExplainFollowsOperandsToTheirPut(t *testing.T) {
	db := MemStore(t, &winnow.Options{Merge: winnow.Concat()}, Stepped)
	Must(t, errors.Join(db.Put(nil, nil), db.Flush(), db.Merge(nil, nil), db.Flush(), db.Merge(nil, nil)))
	for blocks := range int64(2) {
		trace, err := db.Explain(nil)
		var got []winnow.Outcome
		for _, step := range trace.Steps {
			got = append(got, step.Outcome)
		}
		want := []winnow.Outcome{winnow.OutcomeOperands, winnow.OutcomeOperands, winnow.OutcomeFound}
		if err != nil || !trace.Found || !slices.Equal(got, want) || trace.Steps[0].Blocks != blocks {
			t.Errorf("%v%v", trace, err)
		}
		Must(t, db.Flush())
	}
}

func TestAnIteratorCountsOperandsThatHaveSinceExpiredAndBeenDropped(t *testing.T) {
	var clock FakeClock
	db := MemStore(t, &winnow.Options{Merge: winnow.SumInt64(), Now: clock.Now}, Stepped)
	Must(t, db.Merge(nil, Int64(1000), winnow.WithTTL(time.Second)))
	for i := range 9 {
		Must(t, db.Merge(nil, Int64(1), winnow.WithTTL(time.Hour+time.Duration(i)*time.Second)))
	}
	snapshot := db.NewSnapshot()
	iterators := []*winnow.Iterator{db.NewIterator(winnow.Range{}), snapshot.NewIterator(winnow.Range{})}
	clock.Advance(2 * time.Second)
	Must(t, errors.Join(snapshot.Close(), db.Compact(t.Context(), winnow.Range{})))
	for _, it := range iterators {
		if now := CountOf(t, db, nil); now != 9 || !it.First() || !bytes.Equal(it.Value(), Int64(1009)) {
			t.Errorf("the count is %d, and was %x", now, it.Value())
		}
		Must(t, it.Close())
	}
}
