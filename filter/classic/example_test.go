package classic_test

import (
	"fmt"
	"log"

	"github.com/winnow/winnow/filter/classic"
)

func Example() {
	f, err := classic.New(1000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	f.Add([]byte("wheat"))

	fmt.Println(f.MayContain([]byte("wheat")), f.MayContain([]byte("chaff")))
	// Output: true false
}
