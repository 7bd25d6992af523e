package winnowds

import (
	"errors"
	"slices"
	"testing"

	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"

	"github.com/winnow/winnow"
)

var a, b = ds.NewKey("a"), ds.NewKey("b")

func must(t *testing.T, err error) {
	t.Helper()
	wantError(t, err, nil)
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

// open returns a datastore on disk, on which the test must leave nothing open.
func open(t *testing.T, opts *winnow.Options) *Datastore {
	t.Helper()
	db, err := winnow.Open(t.TempDir(), opts)
	must(t, err)
	d := New(db)
	t.Cleanup(func() {
		if s := db.Stats(); s.OpenIterators+s.OpenSnapshots > 0 {
			t.Errorf("%d iterators and %d transactions are still open", s.OpenIterators, s.OpenSnapshots)
		}
		must(t, d.Close())
	})
	return d
}

func entries(t *testing.T, r ds.Read, q query.Query) []query.Entry {
	t.Helper()
	results, err := r.Query(t.Context(), q)
	must(t, err)
	all, err := results.Rest()
	must(t, err)
	return all
}

func wantContent(t *testing.T, r ds.Read, want ...string) {
	t.Helper()
	var got []string
	for _, e := range entries(t, r, query.Query{}) {
		got = append(got, e.Key+"="+string(e.Value))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}
