package winnow_test

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow"
)

func ExampleDB_Keyspace() {
	db := storeOf()
	defer db.Close()
	users, err := db.Keyspace("users", &winnow.KeyspaceOptions{Compression: winnow.Zstd})
	check(err)
	emails, err := db.Keyspace("emails", nil)
	check(err)

	var b winnow.Batch // a Txn and a Snapshot span keyspaces in the same way
	b.In(users).Put([]byte("7"), []byte("Ada"))
	b.In(emails).Put([]byte("ada@example.com"), []byte("7"))
	check(db.Write(&b))

	printAll(users)
	printAll(emails)
	// Output:
	// 7=Ada
	// ada@example.com=7
}

func ExampleDB_DropKeyspace() {
	db := storeOf()
	defer db.Close()
	tenant, err := db.Keyspace("acme", nil)
	check(err)
	check(tenant.Put([]byte("plan"), []byte("gold")))

	check(db.DropKeyspace("acme"))

	_, err = tenant.Get([]byte("plan"))
	fmt.Println(errors.Is(err, winnow.ErrClosed))
	_, err = db.LookupKeyspace("acme") // Keyspace would create it again
	fmt.Println(err)
	// Output:
	// true
	// winnow: the store has no keyspace "acme"
}

func ExampleReadWriter() {
	move := func(rw winnow.ReadWriter, from, to string) error {
		value, err := rw.Get([]byte(from))
		if err != nil {
			return err
		}
		if err := rw.Put([]byte(to), value); err != nil {
			return err
		}
		return rw.Delete([]byte(from))
	}
	db := storeOf("queued/1", "thresh", "queued/2", "grind")
	defer db.Close()

	// As three steps, and then as one.
	check(move(db, "queued/1", "done/1"))
	check(db.Update(context.Background(), func(txn *winnow.Txn) error { return move(txn, "queued/2", "done/2") }))

	printAll(db)
	// Output:
	// done/1=thresh
	// done/2=grind
}

// Each operand expires by itself, so this counts the last hour.
func ExampleSumInt64() {
	var minutes atomic.Int64
	now := func() time.Time { return time.Unix(1e9+60*minutes.Load(), 0) }
	db, err := winnow.Open("", &winnow.Options{InMemory: true, Merge: winnow.SumInt64(), Now: now})
	check(err)
	defer db.Close()

	for _, hits := range []int64{1, 20, 300} {
		check(db.Merge([]byte("hits"), binary.BigEndian.AppendUint64(nil, uint64(hits)), winnow.WithTTL(time.Hour)))
		sum, err := db.Get([]byte("hits"))
		check(err)
		fmt.Println(int64(binary.BigEndian.Uint64(sum)))
		minutes.Add(40)
	}
	// Output:
	// 1
	// 21
	// 320
}

func ExampleMergeOperator() {
	longest := &winnow.MergeOperator{
		Name: "example.longest",
		Merge: func(dst, older, newer []byte) ([]byte, error) {
			if len(newer) > len(older) {
				return append(dst, newer...), nil
			}
			return append(dst, older...), nil
		},
	}
	db := storeOf()
	defer db.Close()
	records, err := db.Keyspace("records", &winnow.KeyspaceOptions{Merge: longest}) // give it again after each Open
	check(err)

	for _, word := range []string{"rye", "barley", "oats"} {
		check(records.Merge([]byte("grain"), []byte(word)))
	}
	printAll(records)
	// Output: grain=barley
}

func ExampleMemory() {
	memory, err := winnow.NewMemory(64 << 20) // for all the stores together, however many
	check(err)
	for _, region := range []string{"north", "south"} {
		db, err := winnow.Open("", &winnow.Options{InMemory: true, Memory: memory})
		check(err)
		defer db.Close()
		check(db.Put([]byte("region"), []byte(region)))
		printAll(db)
	}
	// Output:
	// region=north
	// region=south
}
