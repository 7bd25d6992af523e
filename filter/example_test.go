package filter_test

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"log"
	"sync"

	"github.com/winnow/winnow/filter"
)

func Example() {
	f, err := filter.New(1_000_000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	f.Add([]byte("wheat"))

	fmt.Println(f.MayContain([]byte("wheat")), f.MayContain([]byte("chaff")))
	fmt.Printf("%.1f bits per key\n", float64(f.SizeBytes())*8/1_000_000)
	// Output:
	// true false
	// 10.1 bits per key
}

func ExampleFilter_MayContainMany() {
	f, err := filter.New(1000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	f.AddString("oats")
	f.AddString("rye")

	fmt.Println(f.MayContainMany(nil, bytes.Fields([]byte("oats rice rye"))))
	// Output: [true false true]
}

func ExampleFilter_FalsePositiveRate() {
	f, err := filter.New(10_000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	for i := range 20_000 { // twice too many
		f.AddString(fmt.Sprint("user", i))
	}

	fmt.Printf("about %d thousand keys, rate %.0f%%\n", (f.EstimatedCount()+500)/1000, 100*f.FalsePositiveRate())
	// Output: about 20 thousand keys, rate 14%
}

func ExampleReadKeyed() {
	var secret [16]byte // keep it with the program's other secrets
	if _, err := rand.Read(secret[:]); err != nil {
		log.Fatal(err)
	}
	f, err := filter.NewKeyed(1000, 0.01, secret)
	if err != nil {
		log.Fatal(err)
	}
	f.AddString("wheat")

	var file bytes.Buffer
	if _, err := f.WriteTo(&file); err != nil {
		log.Fatal(err)
	}
	loaded, err := filter.ReadKeyed(&file, secret)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(loaded.MayContainString("wheat"))
	// Output: true
}

// A service loads the keys that exist while a live feed adds new ones. The feed
// starts first, so that no key falls between the two.
func ExampleAtomic() {
	f, err := filter.NewAtomic(1000, 0.01)
	if err != nil {
		log.Fatal(err)
	}
	var wg sync.WaitGroup
	wg.Go(func() { f.Add([]byte("from the feed")) })
	wg.Go(func() { f.Add([]byte("from the database")) })
	wg.Wait()

	fmt.Println(f.MayContain([]byte("from the feed")), f.Snapshot().EstimatedCount())
	// Output: true 2
}

func ExampleAtomic_TestAndAdd() {
	clicks, err := filter.NewAtomic(1000, 0.001)
	if err != nil {
		log.Fatal(err)
	}
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			if !clicks.TestAndAdd([]byte("click 17")) {
				fmt.Println("counted")
			}
		})
	}
	wg.Wait()
	// Output: counted
}
