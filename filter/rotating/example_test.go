package rotating_test

import (
	"fmt"
	"log"
	"time"

	"github.com/winnow/winnow/filter/rotating"
)

func Example() {
	// A day in four spans of six hours, each with up to 100,000 keys.
	seen, err := rotating.New(100_000, 0.001, 24*time.Hour, 4)
	if err != nil {
		log.Fatal(err)
	}
	now := time.Now()
	seen.Add([]byte("order 17"), now)

	fmt.Println(seen.MayContain([]byte("order 17"), now.Add(24*time.Hour)))
	fmt.Println(seen.MayContain([]byte("order 17"), now.Add(30*time.Hour)))
	// Output:
	// true
	// false
}
