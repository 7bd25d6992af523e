package winnowds

import (
	"context"
	"reflect"
	"testing"

	ds "github.com/ipfs/go-datastore"
	"github.com/ipfs/go-datastore/query"
)

func TestQueriesMatchTheMapDatastore(t *testing.T) {
	d := open(t, nil)
	model := ds.NewMapDatastore()
	for _, key := range []string{"/", "/a", "/a/b", "/a/b/c", "/a/\xff", "/a0", "/ab", "/a.", "/b"} {
		for _, store := range []ds.Write{d, model} {
			must(t, store.Put(t.Context(), ds.NewKey(key), []byte(key)))
		}
	}
	orders := []query.Order{query.OrderByKey{}, &query.OrderByKeyDescending{}, query.OrderByValueDescending{}}
	for _, prefix := range []string{"", "/", "a", "/a", "/a/", "//a/./b", "/a/..", "..", "/c"} {
		for _, order := range orders {
			for _, keysOnly := range []bool{false, true} {
				q := query.Query{Prefix: prefix, Orders: []query.Order{order}, KeysOnly: keysOnly, ReturnsSizes: true}
				if got, want := entries(t, d, q), entries(t, model, q); !reflect.DeepEqual(got, want) {
					t.Errorf("%v: got %v, want %v", q, got, want)
				}
			}
		}
	}
}

func TestQueryEndsWithItsContext(t *testing.T) {
	d := open(t, nil)
	must(t, d.Put(t.Context(), a, nil))
	ctx, cancel := context.WithCancel(t.Context())
	results, err := d.Query(ctx, query.Query{})
	must(t, err)
	cancel()
	_, err = results.Rest()
	wantError(t, err, context.Canceled)
}

func TestQuerySeesOneMoment(t *testing.T) {
	d := open(t, nil)
	ctx := t.Context()
	must(t, d.Put(ctx, a, []byte("1")))
	results, err := d.Query(ctx, query.Query{KeysOnly: true})
	must(t, err)
	must(t, d.Put(ctx, b, nil))
	got, err := results.Rest()
	must(t, err)
	if want := []query.Entry{{Key: "/a", Size: -1}}; !reflect.DeepEqual(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}
