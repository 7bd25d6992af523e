package storetest

import (
	"bytes"
	"context"
	"errors"

	"github.com/winnow/winnow"
)

// Tester is what the helpers need of testing.T and rapid.T.
type Tester interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Must fails the test if err is not nil.
func Must(t Tester, err error) {
	if err != nil {
		t.Helper()
		t.Fatalf("unexpected error: %v", err)
	}
}

// WantErr fails the test unless err is or wraps want.
func WantErr(t Tester, err, want error) {
	if !errors.Is(err, want) {
		t.Helper()
		t.Fatalf("got error %v, want %v", err, want)
	}
}

// ErrorOf drops the result of a call, and keeps its error.
func ErrorOf[T any](_ T, err error) error { return err }

// WantValue checks a key's value. An empty want stands for an absent key.
func WantValue(t Tester, r Readable, key []byte, want string) {
	t.Helper()
	got, err := r.Get(key)
	if want == "" {
		WantErr(t, err, winnow.ErrNotFound)
	} else if err != nil || string(got) != want {
		t.Fatalf("Get(%q) = %.40q, %v; want %.40q", key, got, err, want)
	}
}

// SameEntry reports whether a and b have the same key, value and expiry.
func SameEntry(a, b winnow.Entry) bool {
	return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Value, b.Value) && a.Expiry.Equal(b.Expiry)
}

// ScanAll collects a Scan, up to its error.
func ScanAll(scan func(func(winnow.Entry, error) bool)) (entries []winnow.Entry, err error) {
	for e, err := range scan {
		if err != nil {
			return entries, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// WantEntries fails the test at the first difference between got and want.
func WantEntries(t Tester, got, want []winnow.Entry) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !SameEntry(got[i], want[i]) {
			t.Fatalf("entry %d is %.60q=%.40q (expiry %v), want %.60q=%.40q (expiry %v)",
				i, got[i].Key, got[i].Value, got[i].Expiry, want[i].Key, want[i].Value, want[i].Expiry)
		}
	}
	if len(got) != len(want) {
		t.Fatalf("%d entries, want %d", len(got), len(want))
	}
}

// WantWhole checks that db is whole, and holds want as of Epoch.
func WantWhole(t Tester, db *winnow.DB, want Model) {
	t.Helper()
	got, err := ScanAll(db.Scan(winnow.Range{}))
	Must(t, errors.Join(err, db.Check(context.Background())))
	WantEntries(t, got, want.Scan(winnow.Range{}, Epoch))
}
