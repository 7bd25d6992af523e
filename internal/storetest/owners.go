package storetest

import (
	"fmt"

	"github.com/winnow/winnow"
)

const owners, ownerRows = 200, 8

func ownerPrefix(owner int) []byte { return fmt.Appendf(nil, "user/%d/", owner) }

// OwnerRows returns a batch of rows under the prefixes of even owners, and what it leaves. They are
// enough for a table to have a dense filter, and to find those prefixes.
func OwnerRows() (*winnow.Batch, Model) {
	b, want := new(winnow.Batch), Model{}
	for i := range owners / 2 * ownerRows {
		b.Put(fmt.Append(ownerPrefix(i/ownerRows*2), i%ownerRows), Key(i))
	}
	for op := range b.All() {
		want.Apply(op, Epoch)
	}
	return b, want
}

// WantOwners checks a scan of each owner's prefix, and a lookup of each key.
func WantOwners(t Tester, db *winnow.DB, want Model) {
	t.Helper()
	byOwner := map[string][]winnow.Entry{}
	for _, e := range want.Scan(winnow.Range{}, Epoch) {
		prefix := string(e.Key[:len(e.Key)-1])
		byOwner[prefix] = append(byOwner[prefix], e)
		WantValue(t, db, e.Key, string(e.Value))
	}
	for owner := range owners {
		got, err := ScanAll(db.Scan(winnow.Prefix(ownerPrefix(owner))))
		Must(t, err)
		WantEntries(t, got, byOwner[string(ownerPrefix(owner))])
	}
}
