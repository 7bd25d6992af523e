package fuse_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/winnow/winnow/filter/fuse"
)

func Example() {
	leaked := []byte("123456 password qwerty 123456 letmein")
	f, err := fuse.Build(bytes.FieldsSeq(leaked), 0.004)
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println(f.MayContain([]byte("qwerty")), f.MayContain([]byte("threshing floor")))
	// Output: true false
}
