package api

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

func TestConditionalWritesAnswerAlikeOnEveryReadWriter(t *testing.T) {
	for name, of := range map[string]func(*winnow.DB, *winnow.Keyspace) winnow.ReadWriter{
		"DB":       func(db *winnow.DB, _ *winnow.Keyspace) winnow.ReadWriter { return db },
		"Keyspace": func(_ *winnow.DB, k *winnow.Keyspace) winnow.ReadWriter { return k },
		"Txn":      func(db *winnow.DB, _ *winnow.Keyspace) winnow.ReadWriter { return db.Begin() },
		"Txn.In":   func(db *winnow.DB, k *winnow.Keyspace) winnow.ReadWriter { return db.Begin().In(k) },
	} {
		t.Run(name, func(t *testing.T) {
			db := MemStore(t, &winnow.Options{Now: new(FakeClock).Now})
			rw, key := of(db, KeyspaceOf(t, db, "k", nil)), Key(1)
			var answers []bool
			note := func(done bool, err error) {
				Must(t, err)
				answers = append(answers, done)
			}
			note(rw.CompareAndSwap(key, nil, []byte("absent is not empty")))
			note(rw.PutIfAbsent(key, []byte("expired"), winnow.WithTTL(0)))
			note(rw.PutIfAbsent(key, nil, winnow.WithTTL(time.Hour)))
			note(rw.PutIfAbsent(key, []byte("empty is not absent")))
			note(rw.CompareAndSwap(key, []byte("other"), []byte("wrong")))
			note(rw.CompareAndSwap(key, nil, []byte("right"), winnow.KeepTTL()))
			if want := []bool{false, true, true, false, false, true}; !slices.Equal(answers, want) {
				t.Errorf("the answers are %v, want %v", answers, want)
			}
			if value, expiry, err := rw.GetWithExpiry(key); err != nil || string(value) != "right" || !expiry.Equal(Epoch.Add(time.Hour)) {
				t.Errorf("the key has %q until %v: %v", value, expiry, err)
			}
			long := make([]byte, winnow.MaxKeySize+1)
			WantErr(t, ErrorOf(rw.PutIfAbsent(long, nil)), winnow.ErrTooLarge)
			WantErr(t, ErrorOf(rw.CompareAndSwap(long, nil, nil)), winnow.ErrTooLarge)
		})
	}
}

func TestAConditionInATransactionIsARead(t *testing.T) {
	db := MemStore(t, nil)
	Must(t, db.Put(Key(2), []byte("old")))
	claim, swap := db.Begin(), db.Begin()
	Must(t, ErrorOf(claim.PutIfAbsent(Key(1), []byte("late"))))
	Must(t, ErrorOf(swap.CompareAndSwap(Key(2), []byte("old"), []byte("late"))))
	PutRange(t, db, 1, 3, 1, []byte("first"))
	WantErr(t, claim.Commit(), winnow.ErrConflict)
	WantErr(t, swap.Commit(), winnow.ErrConflict)
	WantValue(t, db, Key(1), "first")
	WantValue(t, db, Key(2), "first")
}

func TestAPutOptionSaysWhatItAsksFor(t *testing.T) {
	type asked struct {
		at   time.Time
		ttl  time.Duration
		keep bool
	}
	for option, want := range map[winnow.PutOption]asked{
		{}:                             {},
		winnow.WithExpiry(time.Time{}): {},
		winnow.WithExpiry(Epoch):       {at: Epoch},
		winnow.WithTTL(1):              {ttl: time.Millisecond},
		winnow.WithTTL(time.Hour):      {ttl: time.Hour},
		winnow.WithTTL(math.MaxInt64):  {ttl: time.Duration(math.MaxInt64).Truncate(time.Millisecond)},
		winnow.KeepTTL():               {keep: true},
	} {
		if at, ttl, keep := option.Expiry(); !at.Equal(want.at) || ttl != want.ttl || keep != want.keep {
			t.Errorf("%v gives %v, %v and %v, want %v", option, at, ttl, keep, want)
		}
	}
	if at, ttl, _ := winnow.WithTTL(0).Expiry(); at.IsZero() || !at.Before(Epoch) || ttl != 0 || winnow.WithExpiry(at) != winnow.WithTTL(0) {
		t.Errorf("a TTL of zero gives %v and %v", at, ttl)
	}
}

func TestLookupKeyspaceCreatesNone(t *testing.T) {
	db := MemStore(t, nil)
	Must(t, db.Put(nil, []byte("default")))
	Must(t, KeyspaceOf(t, db, "kept", nil).Put(nil, []byte("kept")))
	KeyspaceOf(t, db, "dropped", nil)
	Must(t, db.DropKeyspace("dropped"))
	for name, want := range map[string]string{"": "default", "kept": "kept"} {
		k, err := db.LookupKeyspace(name)
		Must(t, err)
		WantValue(t, k, nil, want)
	}
	for _, name := range []string{"dropped", "never"} {
		_, err := db.LookupKeyspace(name)
		if WantErr(t, err, winnow.ErrNotFound); !strings.Contains(err.Error(), name) {
			t.Errorf("%q does not name the keyspace", err)
		}
	}
	if names, err := db.Keyspaces(); err != nil || !slices.Equal(names, []string{"kept"}) {
		t.Errorf("the keyspaces are %q: %v", names, err)
	}
	WantErr(t, ErrorOf(db.LookupKeyspace(strings.Repeat("x", winnow.MaxNameSize+1))), winnow.ErrTooLarge)
	Must(t, db.Close())
	WantErr(t, ErrorOf(db.LookupKeyspace("kept")), winnow.ErrClosed)
}
