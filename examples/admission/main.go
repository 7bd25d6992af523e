// Command admission shows a cache that stores an object only on its second request, as CDNs do.
// It plays one zipfian stream of requests to that cache and to an ordinary one, and prints what
// each wrote to its disk. It needs no Winnow store.
//
//	go run ./examples/admission
//
// Most objects are asked for once, and storing those wears the disk and evicts better ones. A
// rotating filter remembers the requests of the last hour in a few bytes each. A false positive
// only stores an object one request early.
package main

import (
	"container/list"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"github.com/winnow/winnow/filter/rotating"
)

// A policy says whether to store an object that the cache has just missed.
type policy func(name string, now time.Time) bool

func always(string, time.Time) bool { return true }

// onSecondRequest admits an object that was also missed in the last hour or so.
func onSecondRequest(requestsPerHour int) (policy, error) {
	const spans = 4
	missed, err := rotating.New(requestsPerHour/spans, 0.01, time.Hour, spans)
	if err != nil {
		return nil, err
	}
	return func(name string, now time.Time) bool { return missed.TestAndAdd([]byte(name), now) }, nil
}

// A cache evicts the least recently used object. It only counts what a real one would write.
type cache struct {
	admit    policy
	capacity int
	byUse    list.List // of names, the most recently used first
	stored   map[string]*list.Element

	hits, writes int
}

func newCache(capacity int, admit policy) *cache {
	return &cache{admit: admit, capacity: capacity, stored: map[string]*list.Element{}}
}

func (c *cache) request(name string, now time.Time) {
	if element, ok := c.stored[name]; ok {
		c.hits++
		c.byUse.MoveToFront(element)
		return
	}
	if !c.admit(name, now) {
		return
	}
	if len(c.stored) == c.capacity {
		delete(c.stored, c.byUse.Remove(c.byUse.Back()).(string))
	}
	c.stored[name] = c.byUse.PushFront(name)
	c.writes++
}

const (
	objects         = 10_000_000
	cachedObjects   = 10_000
	requestsPerHour = 100_000
	requests        = 4 * requestsPerHour
)

// play sends the same requests to every cache.
func play(caches ...*cache) {
	popularity := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.01, 1, objects-1)
	now := time.Now()
	for range requests {
		name := "/objects/" + strconv.FormatUint(popularity.Uint64(), 10)
		now = now.Add(time.Hour / requestsPerHour)
		for _, c := range caches {
			c.request(name, now)
		}
	}
}

func run(out io.Writer) error {
	second, err := onSecondRequest(requestsPerHour)
	if err != nil {
		return err
	}
	plain := newCache(cachedObjects, always)
	filtered := newCache(cachedObjects, second)
	play(plain, filtered)
	fmt.Fprintf(out, "stored on the first request:  %6d disk writes, %.1f%% hits\n", plain.writes, 100*float64(plain.hits)/requests)
	fmt.Fprintf(out, "stored on the second request: %6d disk writes, %.1f%% hits\n", filtered.writes, 100*float64(filtered.hits)/requests)
	fmt.Fprintf(out, "writes saved: %.0f%%\n", 100-100*float64(filtered.writes)/float64(plain.writes))
	return nil
}

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}
