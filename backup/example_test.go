package backup_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/winnow/winnow"
	"github.com/winnow/winnow/backup"
)

// check stands in for a program's own handling of errors.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// printRestored prints the value of "wheat" in a store that it restores to a time.
func printRestored(dir string, from backup.Bucket, at time.Time) {
	check(backup.Restore(context.Background(), dir, from, &backup.RestoreOptions{At: at}))
	db, err := winnow.Open(dir, nil)
	check(err)
	defer db.Close()
	value, err := db.Get([]byte("wheat"))
	check(err)
	fmt.Printf("%s\n", value)
}

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	db, err := winnow.Open(filepath.Join(dir, "store"), nil)
	check(err)
	defer db.Close()
	bucket := backup.Dir(filepath.Join(dir, "backups"))

	check(db.Put([]byte("wheat"), []byte("sown")))
	first, err := backup.Create(ctx, db, bucket)
	check(err)
	check(db.Put([]byte("wheat"), []byte("reaped")))
	_, err = backup.Create(ctx, db, bucket) // uploads only what is new
	check(err)

	_, err = backup.Prune(ctx, bucket, time.Now().AddDate(0, 0, -7)) // keeps the last week
	check(err)
	check(backup.Verify(ctx, bucket))

	printRestored(filepath.Join(dir, "then"), bucket, first.Time)
	printRestored(filepath.Join(dir, "latest"), bucket, time.Time{})
	// Output:
	// sown
	// reaped
}

func ExampleStream() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	db, err := winnow.Open(filepath.Join(dir, "store"), &winnow.Options{FeedBytes: 64 << 20}) // to go on after a restart
	check(err)
	bucket := backup.Dir(filepath.Join(dir, "backups"))

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	check(db.Put([]byte("wheat"), []byte("sown")))

	// A service runs this in a goroutine, and ends it before Close, so that it can upload the last writes.
	check(backup.Stream(ctx, db, bucket, &backup.StreamOptions{
		Interval: 50 * time.Millisecond,
		Report: func(status backup.StreamStatus) { // here it stands in for the service
			check(status.Err)
			check(db.Put([]byte("wheat"), []byte("reaped")))
			stop()
		},
	}))
	check(db.Close())

	printRestored(filepath.Join(dir, "restored"), bucket, time.Time{})
	// Output: reaped
}
