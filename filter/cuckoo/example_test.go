package cuckoo_test

import (
	"fmt"
	"log"

	"github.com/winnow/winnow/filter/cuckoo"
)

func Example() {
	f, err := cuckoo.New(1000, 0.001)
	if err != nil {
		log.Fatal(err)
	}
	key := []byte("wheat")
	if err := f.Add(key); err != nil {
		log.Fatal(err) // cuckoo.ErrFull: rebuild with more room
	}

	fmt.Println(f.MayContain(key), f.Remove(key), f.MayContain(key))
	// Output: true true false
}
