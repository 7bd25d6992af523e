// Package proc observes this process and its files, in the same way for every
// engine. It needs Linux.
package proc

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
	"strconv"
	"time"
)

// field returns the number after label in the text of a file under /proc. It allocates nothing.
func field(text []byte, label string) (int64, error) {
	_, rest, found := bytes.Cut(text, []byte(label))
	if !found {
		return 0, fmt.Errorf("no %q in /proc", label)
	}
	rest = bytes.TrimLeft(rest, " \t")
	if end := bytes.IndexAny(rest, " \n"); end >= 0 {
		rest = rest[:end]
	}
	return strconv.ParseInt(string(rest), 10, 64)
}

// IO is the traffic, in bytes, that this process has caused on disks.
type IO struct {
	Read    int64
	Written int64 // less what was deleted before it left the page cache
}

// DiskIO returns the traffic so far.
func DiskIO() (IO, error) {
	text, err := os.ReadFile("/proc/self/io")
	if err != nil {
		return IO{}, err
	}
	read, err1 := field(text, "\nread_bytes:")
	written, err2 := field(text, "\nwrite_bytes:")
	cancelled, err3 := field(text, "\ncancelled_write_bytes:")
	return IO{read, written - cancelled}, errors.Join(err1, err2, err3)
}

// WaitUntilIdle returns once the process has, for the given time, used next to no
// processor and had no other goroutine to run and no thread waiting for a disk.
func WaitUntilIdle(quiet time.Duration) error {
	const (
		samples = 4
		timeout = 10 * time.Minute
	)
	interval := quiet / samples
	deadline := time.Now().Add(timeout)
	for idle := 0; idle < samples; {
		if time.Now().After(deadline) {
			return fmt.Errorf("background work still runs after %v", timeout)
		}
		before, err := cpuTime()
		if err != nil {
			return err
		}
		time.Sleep(interval)
		after, err := cpuTime()
		if err != nil {
			return err
		}
		idle++
		if after-before > max(interval/5, time.Millisecond) || othersRunnable() || waitsForDisk() {
			idle = 0
		}
	}
	return nil
}

// othersRunnable reports whether a goroutine other than the caller wants a processor.
// On a busy machine it may get too little of one to show in the processor time.
func othersRunnable() bool {
	samples := []metrics.Sample{
		{Name: "/sched/goroutines/running:goroutines"},
		{Name: "/sched/goroutines/runnable:goroutines"},
	}
	metrics.Read(samples)
	return samples[0].Value.Uint64()+samples[1].Value.Uint64() > 1
}

// waitsForDisk reports whether a thread is in an uninterruptible sleep, as during a sync.
func waitsForDisk() bool {
	paths, _ := filepath.Glob("/proc/self/task/*/stat") // the pattern is valid
	return slices.ContainsFunc(paths, func(path string) bool {
		text, _ := os.ReadFile(path) // a thread that has ended does not wait
		return bytes.Contains(text, []byte(") D "))
	})
}

// eachFile visits the regular files under dir.
func eachFile(dir string, visit func(path string, info fs.FileInfo) error) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) { // an open store removed it meanwhile
			return nil
		}
		if err != nil {
			return err
		}
		return visit(path, info)
	})
}

// Allocated returns the disk space that the files under dir hold: holes do not count,
// and reserved space does.
func Allocated(dir string) (int64, error) {
	var total int64
	err := eachFile(dir, func(_ string, info fs.FileInfo) error {
		n, err := allocatedSize(info)
		total += n
		return err
	})
	return total, err
}

// Machine describes the hardware and the toolchain.
func Machine() string {
	name := runtime.GOARCH
	text, _ := os.ReadFile("/proc/cpuinfo") // without it, the architecture has to do
	for line := range bytes.Lines(text) {
		if label, model, ok := bytes.Cut(line, []byte(":")); ok && bytes.HasPrefix(label, []byte("model name")) {
			name = string(bytes.TrimSpace(model))
			break
		}
	}
	return fmt.Sprintf("%s, %d cores, %s, %s", name, runtime.NumCPU(), runtime.GOOS, runtime.Version())
}
