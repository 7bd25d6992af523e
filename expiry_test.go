package winnow

import (
	"errors"
	"math"
	"testing"
	"time"
)

func clockedStore(t *testing.T, tweaks ...tweak) (*DB, *fakeClock) {
	clock, opts := new(fakeClock), tiny()
	opts.Now = clock.now
	return memStore(t, opts, tweaks...), clock
}

func TestPutOptionsSetTheExpiry(t *testing.T) {
	start := new(fakeClock).now()
	old, never := start.Add(time.Hour), time.Time{}
	cases := map[string]struct {
		opts []PutOption
		want time.Time
		gone bool
	}{
		"plain":          {want: never},
		"zero option":    {opts: []PutOption{{}}, want: never},
		"TTL":            {opts: []PutOption{WithTTL(time.Minute)}, want: start.Add(time.Minute)},
		"TTL rounds up":  {opts: []PutOption{WithTTL(1)}, want: start.Add(time.Millisecond)},
		"longest TTL":    {opts: []PutOption{WithTTL(math.MaxInt64)}, want: start.Add(math.MaxInt64).Add(time.Millisecond).Truncate(time.Millisecond)},
		"zero TTL":       {opts: []PutOption{WithTTL(0)}, gone: true},
		"negative TTL":   {opts: []PutOption{WithTTL(math.MinInt64)}, gone: true},
		"time":           {opts: []PutOption{WithExpiry(start.Add(time.Second))}, want: start.Add(time.Second)},
		"zero time":      {opts: []PutOption{WithExpiry(never)}, want: never},
		"now":            {opts: []PutOption{WithExpiry(start)}, gone: true},
		"distant past":   {opts: []PutOption{WithExpiry(time.Unix(-1<<61, 0))}, gone: true},
		"distant future": {opts: []PutOption{WithExpiry(time.Unix(1<<61, 0))}, want: never},
		"keep":           {opts: []PutOption{KeepTTL()}, want: old},
		"last counts":    {opts: []PutOption{WithTTL(0), KeepTTL()}, want: old},
	}
	k, value := key(1), []byte("new")
	ways := map[string]func(*DB, []PutOption) error{
		"Put":            func(db *DB, opts []PutOption) error { return db.Put(k, value, opts...) },
		"CompareAndSwap": func(db *DB, opts []PutOption) error { return errorOf(db.CompareAndSwap(k, nil, value, opts...)) },
		"Txn": func(db *DB, opts []PutOption) error {
			return db.Update(t.Context(), func(txn *Txn) error { return txn.Put(k, value, opts...) })
		},
		"Batch": func(db *DB, opts []PutOption) error {
			var b Batch
			b.Put(k, value, opts...)
			return db.Write(&b)
		},
	}
	for name, c := range cases {
		for way, put := range ways {
			db, _ := clockedStore(t, stepped)
			must(t, errors.Join(db.Put(k, nil, WithExpiry(old)), db.Flush(), put(db, c.opts)))
			for range 2 { // in the memtable, and in a table
				if _, got, err := db.GetWithExpiry(k); c.gone != errors.Is(err, ErrNotFound) || !got.Equal(c.want) {
					t.Errorf("%s by %s: expiry %v, error %v", name, way, got, err)
				}
				must(t, db.Flush())
			}
		}
	}
}

func TestExpiredKeyIsGoneAndUncoversNothing(t *testing.T) {
	db, clock := clockedStore(t, stepped)
	must(t, errors.Join(db.Put(key(1), []byte("older")), db.Compact(t.Context(), Range{})))
	must(t, db.Put(key(1), []byte("brief"), WithTTL(time.Second)))
	clock.advance(999 * time.Millisecond)
	wantValue(t, db, key(1), "brief")
	clock.advance(time.Millisecond)
	for _, sink := range []func() error{db.Sync, db.Flush, func() error { return db.Compact(t.Context(), Range{}) }} {
		must(t, sink())
		wantValue(t, db, key(1), "")
		if entries, err := scanAll(db.Scan(Range{})); len(entries) > 0 || err != nil {
			t.Fatalf("a scan gives %v, %v", entries, err)
		}
	}
	must(t, db.Put(key(2), nil, WithTTL(0)))
	if stored, err := db.PutIfAbsent(key(2), nil, KeepTTL()); !stored || err != nil {
		t.Fatalf("PutIfAbsent over an expired key = %v, %v", stored, err)
	}
	if _, expiry, err := db.GetWithExpiry(key(2)); !expiry.IsZero() || err != nil {
		t.Errorf("KeepTTL over an expired key gave %v, %v", expiry, err)
	}
}

func TestViewsFixTheirTime(t *testing.T) {
	db, clock := clockedStore(t, stepped)
	must(t, db.Put(key(1), []byte("brief"), WithTTL(time.Second)))
	snapshot, txn, it := db.NewSnapshot(), db.Begin(), db.NewIterator(Range{})
	clock.advance(time.Hour)
	must(t, db.Compact(t.Context(), Range{}))
	wantValue(t, db, key(1), "")
	wantValue(t, snapshot, key(1), "brief")
	wantValue(t, txn, key(1), "brief")
	if !it.First() {
		t.Error("the iterator has lost its key")
	}
	must(t, errors.Join(it.Close(), snapshot.Close(), txn.Commit()))
}

func TestStoreClockNeverStepsBack(t *testing.T) {
	db, clock := clockedStore(t, stepped)
	must(t, db.Put(key(1), []byte("brief"), WithTTL(time.Second)))
	clock.advance(time.Minute)
	wantValue(t, db, key(1), "")
	latest := clock.now()
	clock.advance(-time.Hour)
	snapshot := db.NewSnapshot()
	defer snapshot.Close()
	wantValue(t, db, key(1), "")
	wantValue(t, snapshot, key(1), "")
	must(t, db.Put(key(2), nil, WithTTL(time.Second)))
	if _, expiry, err := db.GetWithExpiry(key(2)); err != nil || !expiry.Equal(latest.Add(time.Second)) {
		t.Errorf("a TTL after the step gives %v, %v", expiry, err)
	}
}

func TestCommitConflictsIfWhatItReadHasExpired(t *testing.T) {
	reads := map[string]func(*Txn) error{
		"Get":  func(txn *Txn) error { return errorOf(txn.Get(key(1))) },
		"Scan": func(txn *Txn) error { return errorOf(scanAll(txn.Scan(Range{}))) },
	}
	for name, read := range reads {
		for wait, want := range map[time.Duration]error{999 * time.Millisecond: nil, time.Second: ErrConflict} {
			db, clock := clockedStore(t, stepped)
			must(t, db.Put(key(1), nil, WithTTL(time.Second)))
			txn := db.Begin()
			must(t, errors.Join(read(txn), txn.Put(key(2), nil)))
			clock.advance(wait)
			if err := txn.Commit(); !errors.Is(err, want) {
				t.Errorf("%s, then %v: Commit returned %v", name, wait, err)
			}
		}
	}
}

func TestOwnWriteThatExpiresIsNoConflict(t *testing.T) {
	db, clock := clockedStore(t, stepped)
	txn := db.Begin()
	must(t, txn.Put(key(1), nil, WithTTL(time.Second)))
	must(t, errors.Join(errorOf(txn.Get(key(1))), errorOf(scanAll(txn.Scan(Range{}))), errorOf(scanAll(txn.Scan(Range{}, Reverse())))))
	clock.advance(time.Minute)
	must(t, txn.Commit())
}

// The key is renewed, and its old expiry passes, just as the read looks at the clock.
func TestKeyThatIsRenewedInTimeNeverLooksAbsent(t *testing.T) {
	reads := map[string]func(*DB) bool{
		"Get":     func(db *DB) bool { return errorOf(db.Get(key(1))) == nil },
		"GetMany": func(db *DB) bool { values, _ := db.GetMany([][]byte{key(1)}); return values[0] != nil },
		"Scan":    func(db *DB) bool { entries, _ := scanAll(db.Scan(Range{})); return len(entries) == 1 },
		"Snapshot": func(db *DB) bool {
			s := db.NewSnapshot()
			defer s.Close()
			return errorOf(s.Get(key(1))) == nil
		},
	}
	for name, read := range reads {
		var clock fakeClock
		var renew func()
		db := memStore(t, &Options{MemoryBudget: 1 << 20, Now: func() time.Time {
			if once := renew; once != nil {
				renew = nil
				once()
			}
			return clock.now()
		}}, stepped)
		must(t, db.Put(key(1), nil, WithTTL(time.Second)))
		renew = func() {
			must(t, db.Put(key(1), nil))
			clock.advance(time.Minute)
		}
		if !read(db) {
			t.Errorf("%s did not find the key", name)
		}
	}
}
