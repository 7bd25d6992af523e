package winnow_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/winnow/winnow"
)

// check stands in for a program's own handling of errors.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// storeOf returns a store in memory that holds the given keys and values.
func storeOf(pairs ...string) *winnow.DB {
	db, err := winnow.Open("", &winnow.Options{InMemory: true})
	check(err)
	for i := 0; i < len(pairs); i += 2 {
		check(db.Put([]byte(pairs[i]), []byte(pairs[i+1])))
	}
	return db
}

func printAll(r winnow.Reader) {
	for entry, err := range r.Scan(winnow.Range{}) {
		check(err)
		fmt.Printf("%s=%s\n", entry.Key, entry.Value)
	}
}

func Example() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)

	db, err := winnow.Open(dir, nil)
	check(err)
	defer db.Close()

	check(db.Put([]byte("wheat"), []byte("keep")))
	value, err := db.Get([]byte("wheat"))
	check(err)
	fmt.Printf("%s\n", value)

	_, err = db.Get([]byte("chaff"))
	fmt.Println(errors.Is(err, winnow.ErrNotFound))
	// Output:
	// keep
	// true
}

func ExampleOpen_readOnly() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	writer, err := winnow.Open(dir, nil)
	check(err)
	defer writer.Close()
	check(writer.Put([]byte("before"), []byte("1")))

	reader, err := winnow.Open(dir, &winnow.Options{ReadOnly: true})
	check(err)
	defer reader.Close()
	check(writer.Put([]byte("after"), []byte("2")))
	printAll(reader)
	// Output: before=1
}

func ExampleDB_GetMany() {
	db := storeOf("full", "1", "empty", "")
	defer db.Close()

	values, err := db.GetMany([][]byte{[]byte("full"), []byte("empty"), []byte("absent")})
	check(err)
	for _, value := range values {
		fmt.Printf("%q found=%t\n", value, value != nil)
	}
	// Output:
	// "1" found=true
	// "" found=true
	// "" found=false
}

func ExampleDB_Scan() {
	db := storeOf("fruit/apple", "3", "fruit/pear", "5", "grain/rye", "8")
	defer db.Close()

	for entry, err := range db.Scan(winnow.Prefix([]byte("fruit/")), winnow.Reverse()) {
		check(err)
		fmt.Printf("%s=%s\n", entry.Key, entry.Value)
	}
	// Output:
	// fruit/pear=5
	// fruit/apple=3
}

func ExampleIterator() {
	db := storeOf("09:00", "low", "12:00", "high", "15:00", "falling")
	defer db.Close()

	it := db.NewIterator(winnow.Range{})
	for ok := it.SeekLT([]byte("13:30")); ok; ok = it.Prev() {
		fmt.Printf("%s %s\n", it.Key(), it.Value())
	}
	check(it.Close())
	// Output:
	// 12:00 high
	// 09:00 low
}

func ExampleBatch() {
	db := storeOf("cart/1", "oats", "cart/2", "rye")
	defer db.Close()

	var b winnow.Batch
	b.Put([]byte("order/7"), []byte("oats, rye"))
	b.DeleteRange(winnow.Prefix([]byte("cart/")))
	check(db.Write(&b))
	printAll(db)
	// Output: order/7=oats, rye
}

func ExampleDB_PutIfAbsent() {
	db := storeOf()
	defer db.Close()

	for _, owner := range []string{"first", "second"} {
		stored, err := db.PutIfAbsent([]byte("lease"), []byte(owner), winnow.WithTTL(time.Hour))
		check(err)
		fmt.Println(owner, stored)
	}
	// Output:
	// first true
	// second false
}

func ExampleDB_CompareAndSwap() {
	db := storeOf("job", "queued")
	defer db.Close()

	for range 2 {
		swapped, err := db.CompareAndSwap([]byte("job"), []byte("queued"), []byte("running"))
		check(err)
		fmt.Println(swapped)
	}
	// Output:
	// true
	// false
}

func ExampleDB_Update() {
	db := storeOf("checking", "100", "savings", "0")
	defer db.Close()

	add := func(txn *winnow.Txn, account string, amount int) error {
		value, err := txn.Get([]byte(account))
		if err != nil {
			return err
		}
		balance, err := strconv.Atoi(string(value))
		if err != nil {
			return err
		}
		if balance+amount < 0 {
			return errors.New("not enough in " + account)
		}
		return txn.Put([]byte(account), []byte(strconv.Itoa(balance+amount)))
	}
	for range 2 {
		fmt.Println(db.Update(context.Background(), func(txn *winnow.Txn) error {
			return errors.Join(add(txn, "savings", 70), add(txn, "checking", -70))
		}))
	}
	printAll(db)
	// Output:
	// <nil>
	// not enough in checking
	// checking=30
	// savings=70
}

func ExampleDB_Begin() {
	db := storeOf("price", "10")
	defer db.Close()

	txn := db.Begin()
	defer func() { _ = txn.Rollback() }() // harmless after Commit
	price, err := txn.Get([]byte("price"))
	check(err)
	check(txn.Put([]byte("invoice"), price))

	check(db.Put([]byte("price"), []byte("12")))
	fmt.Println(errors.Is(txn.Commit(), winnow.ErrConflict))
	// Output: true
}

func ExampleSnapshot() {
	db := storeOf("season", "spring")
	defer db.Close()

	snapshot := db.NewSnapshot()
	defer snapshot.Close()
	check(db.Put([]byte("season"), []byte("summer")))

	value, err := snapshot.Get([]byte("season"))
	check(err)
	fmt.Printf("%s\n", value)
	// Output: spring
}

func ExampleWithTTL() {
	var seconds atomic.Int64 // the store reads its clock from other goroutines too
	db, err := winnow.Open("", &winnow.Options{
		InMemory: true,
		Now:      func() time.Time { return time.Unix(1e9+seconds.Load(), 0) },
	})
	check(err)
	defer db.Close()

	check(db.Put([]byte("token"), []byte("abc"), winnow.WithTTL(time.Minute)))
	for _, after := range []int64{59, 60} {
		seconds.Store(after)
		found, err := db.Has([]byte("token"))
		check(err)
		fmt.Println(after, found)
	}
	// Output:
	// 59 true
	// 60 false
}

func ExampleLoader() {
	db := storeOf("stale", "0")
	defer db.Close()

	loader := db.NewLoader(winnow.ReplaceAll())
	defer loader.Close()
	for i, key := range []string{"rye", "oats", "rye"} {
		check(loader.Put([]byte(key), []byte(strconv.Itoa(i))))
	}
	check(loader.Commit(context.Background()))
	printAll(db)
	// Output:
	// oats=1
	// rye=2
}

func ExampleRestore() {
	db := storeOf("wheat", "keep")
	defer db.Close()
	var stream bytes.Buffer
	check(db.Backup(context.Background(), &stream))

	parent, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(parent)
	dir := filepath.Join(parent, "restored")
	check(winnow.Restore(context.Background(), dir, &stream))

	restored, err := winnow.Open(dir, &winnow.Options{MustExist: true})
	check(err)
	defer restored.Close()
	printAll(restored)
	// Output: wheat=keep
}

func ExampleDB_Explain() {
	db := storeOf("barley", "1", "wheat", "2")
	defer db.Close()
	check(db.Compact(context.Background(), winnow.Range{}))

	for _, key := range []string{"chaff", "wheat"} {
		trace, err := db.Explain([]byte(key))
		check(err)
		step := trace.Steps[len(trace.Steps)-1]
		fmt.Printf("%s: %s, blocks read: %d\n", key, step.Outcome, step.Blocks)
	}
	// Output:
	// chaff: filter said no, blocks read: 0
	// wheat: found, blocks read: 1
}
