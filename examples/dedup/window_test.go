package main

import (
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/winnow/winnow"
)

func openStore(t *testing.T, opts winnow.Options) *winnow.DB {
	t.Helper()
	opts.InMemory = true
	db, err := winnow.Open("", &opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

// clicks returns n distinct lines, in no order, starting with the from'th.
func clicks(from, n uint32) string {
	var b strings.Builder
	for i := from; i < from+n; i++ {
		fmt.Fprintf(&b, "%08x-0000-4000-8000-%012x\n", i*2654435761, i)
	}
	return b.String()
}

func expect(t *testing.T, db *winnow.DB, in, want string) {
	t.Helper()
	var out strings.Builder
	if err := dedup(db, strings.NewReader(in), &out); err != nil {
		t.Fatal(err)
	}
	if got := out.String(); got != want {
		t.Fatalf("passed on %d clicks (%.36q...), want %d", strings.Count(got, "\n"), got, strings.Count(want, "\n"))
	}
}

func TestFalsePositivesDropNoClick(t *testing.T) {
	db := openStore(t, winnow.Options{})
	old, fresh := clicks(0, 5000), clicks(5000, 5000)
	expect(t, db, old+old, old)
	if err := db.Flush(); err != nil {
		t.Fatal(err)
	}
	expect(t, db, fresh+strings.ToUpper(old), fresh)
	if db.Stats().Filter.FalsePositives == 0 {
		t.Error("no filter gave a false positive, so nothing was shown")
	}
}

func TestAClickCountsAgainAfterADay(t *testing.T) {
	var elapsed atomic.Int64
	db := openStore(t, winnow.Options{Now: func() time.Time { return time.Unix(1e9, elapsed.Load()) }})
	click := clicks(0, 1)
	expect(t, db, click, click)
	elapsed.Store(int64(window - time.Millisecond))
	expect(t, db, click, "")
	elapsed.Store(int64(window))
	expect(t, db, click, click)
}

func TestABadLineIsNamed(t *testing.T) {
	err := dedup(openStore(t, winnow.Options{}), strings.NewReader(clicks(0, 2)+"abcd\n"), io.Discard)
	if want := `line 3: "abcd" is not a UUID`; err == nil || err.Error() != want {
		t.Errorf("error = %v, want %s", err, want)
	}
}
