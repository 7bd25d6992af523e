package counting_test

import (
	"fmt"
	"log"

	"github.com/winnow/winnow/filter/counting"
)

func Example() {
	f, err := counting.New(1000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	key := []byte("wheat")
	f.Add(key)
	f.Add(key)

	f.Remove(key)
	fmt.Println(f.MayContain(key))
	f.Remove(key)
	fmt.Println(f.MayContain(key))
	// Output:
	// true
	// false
}
