package api

import (
	"context"
	"testing"

	"github.com/winnow/winnow"
	. "github.com/winnow/winnow/internal/storetest"
)

func TestScansCompactLevel0OnceItCostsThem(t *testing.T) {
	db := MemStore(t, nil, Stepped)
	for run := range 3 {
		for i := run; i < 3000; i += 3 {
			Must(t, db.Put(Key(i), Key(i)))
		}
		Must(t, db.Flush())
	}
	runsAfter := func(seeks int) (runs int) {
		for i := range seeks {
			it := db.NewIterator(winnow.Range{})
			if !it.SeekGE(Key(i%3000)) || string(it.Value()) != string(Key(i%3000)) {
				t.Fatalf("seek %d found %q", i, it.Value())
			}
			Must(t, it.Close())
		}
		Must(t, db.WaitForCompaction(context.Background()))
		for _, l := range db.Stats().Levels {
			runs += l.Runs
		}
		return runs
	}
	if runs := runsAfter(1000); runs != 3 {
		t.Errorf("%d runs after a few scans, want them left alone", runs)
	}
	if runs := runsAfter(12_000); runs != 1 {
		t.Errorf("%d runs after many scans, want 1", runs)
	}
}

func TestFirstMoveMayBeNextOrPrev(t *testing.T) {
	db := MemStore(t, nil)
	for i := range 3 {
		Must(t, db.Put(Key(i), nil))
	}
	forward, backward := db.NewIterator(winnow.Range{}), db.NewIterator(winnow.Range{})
	for i := range 3 {
		if !forward.Next() || !backward.Prev() || string(forward.Key()) != string(Key(i)) || string(backward.Key()) != string(Key(2-i)) {
			t.Fatalf("move %d came to %q and %q", i, forward.Key(), backward.Key())
		}
	}
	for range 2 {
		if forward.Next() || backward.Prev() {
			t.Fatal("an iterator started again at the end")
		}
	}
	Must(t, forward.Close())
	Must(t, backward.Close())
}
