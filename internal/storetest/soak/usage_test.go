//go:build linux

package soak

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"testing"

	. "github.com/winnow/winnow/internal/storetest"
)

// A usage is what a child holds at one moment, by resource.
type usage [resourceCount]int64

const (
	liveHeap = iota
	anonymousMemory
	descriptors
	mappings
	goroutines
	storeBytes
	bucketBytes
	resourceCount
)

var resourceNames = [resourceCount]string{"live heap", "anonymous memory", "descriptors", "mappings", "goroutines", "bytes of stores", "bytes of buckets"}

func measure(t Tester, dir string) *usage {
	var u usage
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	runtime.GC()
	metrics.Read(heap)
	open, err1 := os.ReadDir("/proc/self/fd")
	mapped, err2 := os.ReadFile("/proc/self/maps")
	status, err3 := os.ReadFile("/proc/self/status")
	_, status, _ = bytes.Cut(status, []byte("RssAnon:"))
	_, err4 := fmt.Sscan(string(status), &u[anonymousMemory])
	Must(t, errors.Join(err1, err2, err3, err4))
	u[liveHeap], u[anonymousMemory] = int64(heap[0].Value.Uint64()), u[anonymousMemory]<<10
	u[descriptors], u[mappings], u[goroutines] = int64(len(open)), int64(bytes.Count(mapped, []byte(dir))), int64(runtime.NumGoroutine())
	for _, name := range storeNames {
		u[storeBytes] += sizeOf(filepath.Join(dir, name, "store"))
		u[bucketBytes] += sizeOf(filepath.Join(dir, name, "bucket"))
	}
	return &u
}

// sizeOf passes over the files that go while it looks.
func sizeOf(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}

// quantile returns, for each resource, the value that a share q of the samples do not exceed.
func quantile(samples []usage, q float64) (u usage) {
	for r := range u {
		values := make([]int64, len(samples))
		for i, s := range samples {
			values[i] = s[r]
		}
		slices.Sort(values)
		u[r] = values[int(q*float64(len(values)-1))]
	}
	return u
}

// grown returns the resources whose median in the last third of samples is above that of the first
// by more than a quarter and their slack.
func grown(samples []usage, slack usage) (names []string) {
	third := len(samples) / 3
	first, last := quantile(samples[:third], 0.5), quantile(samples[len(samples)-third:], 0.5)
	for r, name := range resourceNames {
		if last[r] > first[r]+first[r]/4+slack[r] {
			names = append(names, name)
		}
	}
	return names
}

func wantLevel(t *testing.T, what string, samples []usage, slack usage) {
	third := len(samples) / 3
	if third == 0 {
		t.Fatalf("%s: only %d samples", what, len(samples))
	}
	t.Logf("%s, %d samples: the median of each third, and the most", what, len(samples))
	for r, name := range resourceNames {
		median := func(i int) int64 { return quantile(samples[i*len(samples)/3:(i+1)*len(samples)/3], 0.5)[r] }
		t.Logf("%18s %12d %12d %12d %12d", name, median(0), median(1), median(2), quantile(samples, 1)[r])
	}
	if names := grown(samples, slack); names != nil {
		t.Errorf("%s: these have grown: %q", what, names)
	}
}

func TestALeakIsToldFromASawtooth(t *testing.T) {
	var samples []usage
	for i := range int64(60) {
		samples = append(samples, usage{descriptors: 40 + i/2, storeBytes: 1000 + i%7*300})
	}
	if names := grown(samples, usage{descriptors: 4}); !slices.Equal(names, []string{"descriptors"}) {
		t.Errorf("%q have grown", names)
	}
}
