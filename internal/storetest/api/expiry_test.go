package api

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

func clockedStore(t *testing.T, tweaks ...Tweak) (*winnow.DB, *FakeClock) {
	clock := new(FakeClock)
	opts := Tiny()
	opts.Now = clock.Now
	return MemStore(t, opts, tweaks...), clock
}

func TestPutOptionsSetTheExpiry(t *testing.T) {
	start := new(FakeClock).Now()
	old, never := start.Add(time.Hour), time.Time{}
	cases := map[string]struct {
		opts []winnow.PutOption
		want time.Time
		gone bool
	}{
		"plain":          {want: never},
		"zero option":    {opts: []winnow.PutOption{{}}, want: never},
		"TTL":            {opts: []winnow.PutOption{winnow.WithTTL(time.Minute)}, want: start.Add(time.Minute)},
		"TTL rounds up":  {opts: []winnow.PutOption{winnow.WithTTL(1)}, want: start.Add(time.Millisecond)},
		"longest TTL":    {opts: []winnow.PutOption{winnow.WithTTL(math.MaxInt64)}, want: start.Add(math.MaxInt64).Add(time.Millisecond).Truncate(time.Millisecond)},
		"zero TTL":       {opts: []winnow.PutOption{winnow.WithTTL(0)}, gone: true},
		"negative TTL":   {opts: []winnow.PutOption{winnow.WithTTL(math.MinInt64)}, gone: true},
		"time":           {opts: []winnow.PutOption{winnow.WithExpiry(start.Add(time.Second))}, want: start.Add(time.Second)},
		"zero time":      {opts: []winnow.PutOption{winnow.WithExpiry(never)}, want: never},
		"now":            {opts: []winnow.PutOption{winnow.WithExpiry(start)}, gone: true},
		"distant past":   {opts: []winnow.PutOption{winnow.WithExpiry(time.Unix(-1<<61, 0))}, gone: true},
		"distant future": {opts: []winnow.PutOption{winnow.WithExpiry(time.Unix(1<<61, 0))}, want: never},
		"keep":           {opts: []winnow.PutOption{winnow.KeepTTL()}, want: old},
		"last counts":    {opts: []winnow.PutOption{winnow.WithTTL(0), winnow.KeepTTL()}, want: old},
	}
	k, value := Key(1), []byte("new")
	ways := map[string]func(*winnow.DB, []winnow.PutOption) error{
		"Put": func(db *winnow.DB, opts []winnow.PutOption) error { return db.Put(k, value, opts...) },
		"CompareAndSwap": func(db *winnow.DB, opts []winnow.PutOption) error {
			return ErrorOf(db.CompareAndSwap(k, nil, value, opts...))
		},
		"Txn": func(db *winnow.DB, opts []winnow.PutOption) error {
			return db.Update(t.Context(), func(txn *winnow.Txn) error { return txn.Put(k, value, opts...) })
		},
		"Batch": func(db *winnow.DB, opts []winnow.PutOption) error {
			var b winnow.Batch
			b.Put(k, value, opts...)
			return db.Write(&b)
		},
	}
	for name, c := range cases {
		for way, put := range ways {
			db, _ := clockedStore(t, Stepped)
			Must(t, errors.Join(db.Put(k, nil, winnow.WithExpiry(old)), db.Flush(), put(db, c.opts)))
			for range 2 { // in the memtable, and in a table
				if _, got, err := db.GetWithExpiry(k); c.gone != errors.Is(err, winnow.ErrNotFound) || !got.Equal(c.want) {
					t.Errorf("%s by %s: expiry %v, error %v", name, way, got, err)
				}
				Must(t, db.Flush())
			}
		}
	}
}

func TestExpiredKeyIsGoneAndUncoversNothing(t *testing.T) {
	db, clock := clockedStore(t, Stepped)
	Must(t, errors.Join(db.Put(Key(1), []byte("older")), db.Compact(t.Context(), winnow.Range{})))
	Must(t, db.Put(Key(1), []byte("brief"), winnow.WithTTL(time.Second)))
	clock.Advance(999 * time.Millisecond)
	WantValue(t, db, Key(1), "brief")
	clock.Advance(time.Millisecond)
	for _, sink := range []func() error{db.Sync, db.Flush, func() error { return db.Compact(t.Context(), winnow.Range{}) }} {
		Must(t, sink())
		WantValue(t, db, Key(1), "")
		if entries, err := ScanAll(db.Scan(winnow.Range{})); len(entries) > 0 || err != nil {
			t.Fatalf("a scan gives %v, %v", entries, err)
		}
	}
	Must(t, db.Put(Key(2), nil, winnow.WithTTL(0)))
	if stored, err := db.PutIfAbsent(Key(2), nil, winnow.KeepTTL()); !stored || err != nil {
		t.Fatalf("PutIfAbsent over an expired key = %v, %v", stored, err)
	}
	if _, expiry, err := db.GetWithExpiry(Key(2)); !expiry.IsZero() || err != nil {
		t.Errorf("KeepTTL over an expired key gave %v, %v", expiry, err)
	}
}

func TestViewsFixTheirTime(t *testing.T) {
	db, clock := clockedStore(t, Stepped)
	Must(t, db.Put(Key(1), []byte("brief"), winnow.WithTTL(time.Second)))
	snapshot := db.NewSnapshot()
	txn := db.Begin()
	it := db.NewIterator(winnow.Range{})
	clock.Advance(time.Hour)
	Must(t, db.Compact(t.Context(), winnow.Range{}))
	WantValue(t, db, Key(1), "")
	WantValue(t, snapshot, Key(1), "brief")
	WantValue(t, txn, Key(1), "brief")
	if !it.First() {
		t.Error("the iterator has lost its key")
	}
	Must(t, errors.Join(it.Close(), snapshot.Close(), txn.Commit()))
}

func TestStoreClockRidesOutASmallStepBack(t *testing.T) {
	db, clock := clockedStore(t, Stepped)
	Must(t, db.Put(Key(1), []byte("brief"), winnow.WithTTL(time.Second)))
	clock.Advance(time.Minute)
	WantValue(t, db, Key(1), "")
	latest := clock.Now()
	clock.Advance(-time.Minute)
	snapshot := db.NewSnapshot()
	defer snapshot.Close()
	WantValue(t, db, Key(1), "")
	WantValue(t, snapshot, Key(1), "")
	Must(t, db.Put(Key(2), nil, winnow.WithTTL(time.Second)))
	if _, expiry, err := db.GetWithExpiry(Key(2)); err != nil || !expiry.Equal(latest.Add(time.Second)) {
		t.Errorf("a TTL after the step gives %v, %v", expiry, err)
	}
}

func TestCommitConflictsIfWhatItReadHasExpired(t *testing.T) {
	reads := map[string]func(*winnow.Txn) error{
		"Get":  func(txn *winnow.Txn) error { return ErrorOf(txn.Get(Key(1))) },
		"Scan": func(txn *winnow.Txn) error { return ErrorOf(ScanAll(txn.Scan(winnow.Range{}))) },
	}
	for name, read := range reads {
		for wait, want := range map[time.Duration]error{999 * time.Millisecond: nil, time.Second: winnow.ErrConflict} {
			db, clock := clockedStore(t, Stepped)
			Must(t, db.Put(Key(1), nil, winnow.WithTTL(time.Second)))
			txn := db.Begin()
			Must(t, errors.Join(read(txn), txn.Put(Key(2), nil)))
			clock.Advance(wait)
			if err := txn.Commit(); !errors.Is(err, want) {
				t.Errorf("%s, then %v: Commit returned %v", name, wait, err)
			}
		}
	}
}

func TestOwnWriteThatExpiresIsNoConflict(t *testing.T) {
	db, clock := clockedStore(t, Stepped)
	txn := db.Begin()
	Must(t, txn.Put(Key(1), nil, winnow.WithTTL(time.Second)))
	Must(t, errors.Join(ErrorOf(txn.Get(Key(1))), ErrorOf(ScanAll(txn.Scan(winnow.Range{}))), ErrorOf(ScanAll(txn.Scan(winnow.Range{}, winnow.Reverse())))))
	clock.Advance(time.Minute)
	Must(t, txn.Commit())
}

// The key is renewed, and its old expiry passes, just as the read looks at the clock.
func TestKeyThatIsRenewedInTimeNeverLooksAbsent(t *testing.T) {
	reads := map[string]func(*winnow.DB) bool{
		"Get":     func(db *winnow.DB) bool { return ErrorOf(db.Get(Key(1))) == nil },
		"GetMany": func(db *winnow.DB) bool { values, _ := db.GetMany([][]byte{Key(1)}); return values[0] != nil },
		"Scan":    func(db *winnow.DB) bool { entries, _ := ScanAll(db.Scan(winnow.Range{})); return len(entries) == 1 },
		"Snapshot": func(db *winnow.DB) bool {
			s := db.NewSnapshot()
			defer s.Close()
			return ErrorOf(s.Get(Key(1))) == nil
		},
	}
	for name, read := range reads {
		var clock FakeClock
		var renew func()
		db := MemStore(t, &winnow.Options{MemoryBudget: 1 << 20, Now: func() time.Time {
			if once := renew; once != nil {
				renew = nil
				once()
			}
			return clock.Now()
		}}, Stepped)
		Must(t, db.Put(Key(1), nil, winnow.WithTTL(time.Second)))
		renew = func() {
			Must(t, db.Put(Key(1), nil))
			clock.Advance(time.Minute)
		}
		if !read(db) {
			t.Errorf("%s did not find the key", name)
		}
	}
}
