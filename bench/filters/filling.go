package main

import (
	"errors"
	"fmt"
	"runtime"
	"sync"

	"github.com/winnow/winnow/filter"
)

// load does op for every key, from so many goroutines.
func load(keys []key, goroutines int, op func([]byte)) {
	var wg sync.WaitGroup
	for i := range goroutines {
		share := keys[len(keys)*i/goroutines : len(keys)*(i+1)/goroutines]
		wg.Go(func() {
			for i := range share {
				op(share[i][:])
			}
		})
	}
	wg.Wait()
}

// loadRace times an Atomic against bits-and-blooms behind a mutex. Each is emptied before its turn.
func loadRace(n, rounds, goroutines int, ours func(*filter.Atomic, []byte), theirs func(*rivalFilter, []byte)) ([]float64, error) {
	f, err := filter.NewAtomic(n, blockedRate)
	if err != nil {
		return nil, err
	}
	rival := newBitsAndBlooms(n)
	var mu sync.Mutex
	return loadMethod.race(rounds, makeKeys(0, n),
		func() func([]key) {
			f.Reset()
			return func(keys []key) { load(keys, goroutines, func(k []byte) { ours(f, k) }) }
		},
		func() func([]key) {
			rival.ClearAll()
			return func(keys []key) {
				load(keys, goroutines, func(k []byte) {
					mu.Lock()
					theirs(rival, k)
					mu.Unlock()
				})
			}
		}), nil
}

func loadRatio(n, rounds int) (ratio, error) {
	cores := runtime.GOMAXPROCS(0)
	ns, err := loadRace(n, rounds, cores, (*filter.Atomic).Add, func(f *rivalFilter, k []byte) { f.Add(k) })
	if err != nil {
		return ratio{}, err
	}
	what := fmt.Sprintf("`Atomic` against bits-and-blooms behind a mutex, loading %s keys from %d cores", short(n), cores)
	return ratio{what, ns[0], ns[1], 4}, nil
}

func sharedTestAndAddRatio(n, rounds int) (ratio, error) {
	ns, err := loadRace(n, rounds, 2,
		func(f *filter.Atomic, k []byte) { f.TestAndAdd(k) },
		func(f *rivalFilter, k []byte) { f.TestAndAdd(k) })
	if err != nil {
		return ratio{}, err
	}
	return ratio{"`Atomic.TestAndAdd` against bits-and-blooms' behind a mutex, 2 goroutines", ns[0], ns[1], 5}, nil
}

// testAndAddRatio times both filters as they fill with new keys.
func testAndAddRatio(n, rounds int) (ratio, error) {
	f, err := filter.New(n, blockedRate)
	if err != nil {
		return ratio{}, err
	}
	rival := newBitsAndBlooms(n)
	ns := probeMethod.race(rounds, makeKeys(0, n),
		func() func([]key) {
			f.Reset()
			return func(keys []key) { count(keys, func(k []byte) bool { return f.TestAndAdd(k) }) }
		},
		func() func([]key) {
			rival.ClearAll()
			return func(keys []key) { count(keys, func(k []byte) bool { return rival.TestAndAdd(k) }) }
		})
	return ratio{"`Filter.TestAndAdd` against bits-and-blooms'", ns[0], ns[1], 3}, nil
}

func fuseBuildRatio(n, rounds int) (ratio, error) {
	var failure error
	ns := loadMethod.race(rounds, makeKeys(0, n),
		func() func([]key) {
			return func(keys []key) {
				_, err := buildFuse(keys, fuseRate)
				failure = errors.Join(failure, err)
			}
		},
		func() func([]key) {
			return func(keys []key) {
				_, err := buildXorFilter(keys)
				failure = errors.Join(failure, err)
			}
		})
	return ratio{fmt.Sprintf("`fuse` against xorfilter, building from %s keys", short(n)), ns[0], ns[1], 1}, failure
}
