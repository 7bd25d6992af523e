package main

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// pausingDB calls between after each name that its scan visits.
type pausingDB struct {
	slowDB
	between func() error
}

func (db *pausingDB) Scan(visit func(string)) error {
	for i := range 100 {
		visit(fmt.Sprint("old", i))
		if err := db.between(); err != nil {
			return err
		}
	}
	return nil
}

func guarded(t *testing.T) (*guard, *pausingDB) {
	t.Helper()
	db := new(pausingDB)
	g, err := newGuard(db, 200)
	if err := errors.Join(err, insertMany(db.Insert, "old", 100)); err != nil {
		t.Fatal(err)
	}
	return g, db
}

func mustExist(t *testing.T, g *guard, prefix string, n int) {
	t.Helper()
	for i := range n {
		if ok, err := g.Exists(fmt.Sprint(prefix, i)); !ok || err != nil {
			t.Fatalf("Exists(%s%d) = %v, %v", prefix, i, ok, err)
		}
	}
}

func TestNoNameIsMissedDuringOrAfterTheLoad(t *testing.T) {
	g, db := guarded(t)
	fed := 0
	db.between = func() error {
		mustExist(t, g, "old", 100)
		fed++
		return g.Insert(fmt.Sprint("new", fed-1))
	}
	if err := g.Load(); err != nil {
		t.Fatal(err)
	}
	mustExist(t, g, "old", 100)
	mustExist(t, g, "new", fed)
}

func TestAFailedLoadLeavesTheFilterBypassed(t *testing.T) {
	g, db := guarded(t)
	lost := errors.New("connection lost")
	db.between = func() error { return lost }
	if err := g.Load(); !errors.Is(err, lost) {
		t.Fatalf("Load = %v", err)
	}
	mustExist(t, g, "old", 100)
}

func TestALoadedFilterSavesNearlyEveryQuery(t *testing.T) {
	var out strings.Builder
	if err := run(new(slowDB), &out); err != nil {
		t.Fatal(err)
	}
	var before, after int
	var took string
	const format = "before the load: 1000 questions, %d queries, %s\nafter the load: 1000 questions, %d queries"
	if _, err := fmt.Sscanf(out.String(), format, &before, &took, &after); err != nil || before != questions || after > questions/40 {
		t.Errorf("want every question to be a query before, and about 1%% after (%v):\n%s", err, &out)
	}
}
