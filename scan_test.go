package winnow

import (
	"context"
	"testing"
)

func TestScansCompactLevel0OnceItCostsThem(t *testing.T) {
	db := memStore(t, nil, stepped)
	for run := range 3 {
		for i := run; i < 3000; i += 3 {
			must(t, db.Put(key(i), key(i)))
		}
		must(t, db.Flush())
	}
	runsAfter := func(seeks int) (runs int) {
		for i := range seeks {
			it := db.NewIterator(Range{})
			if !it.SeekGE(key(i%3000)) || string(it.Value()) != string(key(i%3000)) {
				t.Fatalf("seek %d found %q", i, it.Value())
			}
			must(t, it.Close())
		}
		must(t, db.WaitForCompaction(context.Background()))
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
	db := memStore(t, nil)
	for i := range 3 {
		must(t, db.Put(key(i), nil))
	}
	forward, backward := db.NewIterator(Range{}), db.NewIterator(Range{})
	for i := range 3 {
		if !forward.Next() || !backward.Prev() || string(forward.Key()) != string(key(i)) || string(backward.Key()) != string(key(2-i)) {
			t.Fatalf("move %d came to %q and %q", i, forward.Key(), backward.Key())
		}
	}
	for range 2 {
		if forward.Next() || backward.Prev() {
			t.Fatal("an iterator started again at the end")
		}
	}
	must(t, forward.Close())
	must(t, backward.Close())
}
