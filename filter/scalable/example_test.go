package scalable_test

import (
	"fmt"
	"log"

	"github.com/winnow/winnow/filter/scalable"
)

func Example() {
	f, err := scalable.New(1000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	for i := range 100_000 { // far more than the guess
		f.Add(fmt.Append(nil, "page", i))
	}

	fmt.Println(f.MayContain([]byte("page99999")), f.MayContain([]byte("chaff")))
	// Output: true false
}
