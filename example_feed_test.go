package winnow_test

import (
	"context"
	"fmt"
	"os"

	"github.com/winnow/winnow"
)

// A snapshot and the changes after its position miss no write, and repeat none.
func ExampleDB_Changes() {
	db := storeOf("wheat", "in the field")
	defer db.Close()
	snapshot := db.NewSnapshot()
	changes := db.Changes(context.Background(), snapshot.Position())

	check(db.Put([]byte("rye"), []byte("in the barn")))
	check(db.Delete([]byte("wheat")))

	printAll(snapshot)
	check(snapshot.Close())
	for change, err := range changes { // it would wait for more, until the context ends
		check(err)
		for _, op := range change.Ops {
			switch op.Kind {
			case winnow.OpPut:
				fmt.Printf("put %s\n", op.Key)
			case winnow.OpDelete:
				fmt.Printf("delete %s\n", op.Key)
			}
		}
		if change.Position == db.Stats().Feed.Position {
			break
		}
	}
	// Output:
	// wheat=in the field
	// put rye
	// delete wheat
}

// A consumer saves its position, and goes on from it after a restart.
func ExamplePosition() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	opts := &winnow.Options{FeedBytes: 64 << 20}

	db, err := winnow.Open(dir, opts)
	check(err)
	check(db.Put([]byte("seen"), nil))
	saved, err := db.Stats().Feed.Position.MarshalText() // or that of the last Change
	check(err)
	check(db.Put([]byte("missed"), nil))
	check(db.Close())

	db, err = winnow.Open(dir, opts)
	check(err)
	defer db.Close()
	var position winnow.Position
	check(position.UnmarshalText(saved))
	for change, err := range db.Changes(context.Background(), position) {
		check(err) // after ErrGap, start again from a snapshot
		fmt.Printf("%s\n", change.Ops[0].Key)
		break
	}
	// Output: missed
}

func ExampleDB_Refresh() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	writer, err := winnow.Open(dir, nil)
	check(err)
	defer writer.Close()
	check(writer.Put([]byte("wheat"), []byte("sown")))

	reader, err := winnow.Open(dir, &winnow.Options{ReadOnly: true}) // in this process or another
	check(err)
	defer reader.Close()
	check(writer.Put([]byte("wheat"), []byte("reaped")))

	printAll(reader)
	check(reader.Refresh())
	printAll(reader)
	// Output:
	// wheat=sown
	// wheat=reaped
}
