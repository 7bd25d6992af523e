package winnow_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"github.com/winnow/winnow"
)

// newKey stands in for a program's store of secrets.
func newKey() []byte {
	key := make([]byte, 32)
	_, err := rand.Read(key)
	check(err)
	return key
}

func Example_encryption() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	first, second := newKey(), newKey()

	db, err := winnow.Open(dir, &winnow.Options{EncryptionKey: first})
	check(err)
	check(db.Put([]byte("wheat"), []byte("secret")))
	check(db.ChangeKey(second))
	check(db.Close())

	_, err = winnow.Open(dir, &winnow.Options{EncryptionKey: first})
	fmt.Println(errors.Is(err, winnow.ErrKey))

	db, err = winnow.Open(dir, &winnow.Options{EncryptionKey: second})
	check(err)
	defer db.Close()
	printAll(db)
	// Output:
	// true
	// wheat=secret
}

// A plain store becomes an encrypted one by a copy.
func ExampleDB_Copy() {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	plain := storeOf("wheat", "secret")
	defer plain.Close()

	opts := &winnow.Options{EncryptionKey: newKey()}
	check(plain.Copy(context.Background(), dir, opts))

	db, err := winnow.Open(dir, opts)
	check(err)
	defer db.Close()
	fmt.Println(db.Stats().Encrypted)
	printAll(db)
	// Output:
	// true
	// wheat=secret
}
