package faultfs

import (
	"io"
	"maps"
	"sync"
	"syscall"

	"github.com/winnow/winnow/internal/vfs"
)

// Injector wraps a file system, shows each operation to a Hook that may fail or
// delay it, and counts what is used. What WithMode and Hold return shares its hook
// and counts.
type Injector struct {
	injectedFS

	mu      sync.Mutex // guards all below
	hook    Hook
	watcher func(name string, written []byte)
	hideMap bool
	limit   int
	opening int // descriptors granted to calls that have yet to return
	stats   Stats
	reads   map[string]Reads
}

// Stats are an Injector's counts.
type Stats struct {
	Ops             int64 // also the index of the next operation
	Failed          int64 // operations that the hook failed
	Descriptors     int   // open files, locked files and held directories
	PeakDescriptors int
	Mappings        int // not yet closed
}

// Reads counts the calls of ReadAt on one file, and the bytes they returned.
type Reads struct{ Calls, Bytes int64 }

// Inject wraps inner. A nil hook lets everything through.
func Inject(inner vfs.FS, hook Hook) *Injector {
	j := &Injector{hook: hook, reads: map[string]Reads{}}
	j.injectedFS = injectedFS{injector: j, inner: inner}
	return j
}

func (j *Injector) locked(action func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	action()
}

// SetHook replaces the hook for later operations. Nil clears the fault.
func (j *Injector) SetHook(hook Hook) { j.locked(func() { j.hook = hook }) }

// SetWatcher has watch shown the bytes of each later write, whether or not that fails, and those of
// each writable mapping as it is closed.
func (j *Injector) SetWatcher(watch func(name string, written []byte)) {
	j.locked(func() { j.watcher = watch })
}

func (j *Injector) show(name string, written []byte) {
	var watch func(string, []byte)
	if j.locked(func() { watch = j.watcher }); watch != nil {
		watch(name, written)
	}
}

// HideMap makes File.Map unsupported from now on, so that every read is a ReadAt.
func (j *Injector) HideMap(hide bool) { j.locked(func() { j.hideMap = hide }) }

// LimitDescriptors makes Create, Open, OpenWritable, Lock and Hold fail with EMFILE
// while n descriptors are in use. Zero lifts the limit.
func (j *Injector) LimitDescriptors(n int) { j.locked(func() { j.limit = n }) }

// Stats returns the counts so far.
func (j *Injector) Stats() (s Stats) {
	j.locked(func() { s = j.stats })
	return s
}

// Reads returns the reads since ResetReads, by the name a file was opened under.
// Reads through a mapping cannot be seen: see HideMap.
func (j *Injector) Reads() (reads map[string]Reads) {
	j.locked(func() { reads = maps.Clone(j.reads) })
	return reads
}

// ResetReads sets the counts of Reads to zero.
func (j *Injector) ResetReads() { j.locked(func() { clear(j.reads) }) }

// before numbers op and returns the hook's verdict on it.
func (j *Injector) before(op Op) error {
	var hook Hook
	j.locked(func() {
		op.Index, hook = j.stats.Ops, j.hook
		j.stats.Ops++
	})
	if hook == nil {
		return nil
	}
	if err := hook(op); err != nil {
		j.locked(func() { j.stats.Failed++ })
		return pathError(string(op.Kind), op.Name, err)
	}
	return nil
}

func (j *Injector) do(op Op, action func() error) error {
	if err := j.before(op); err != nil {
		return err
	}
	return action()
}

// acquire is do for an action that takes a descriptor if it succeeds.
func (j *Injector) acquire(op Op, action func() error) error {
	return j.do(op, func() error {
		var granted bool
		j.locked(func() {
			if granted = j.limit == 0 || j.stats.Descriptors+j.opening < j.limit; granted {
				j.opening++
			}
		})
		if !granted {
			return pathError(string(op.Kind), op.Name, syscall.EMFILE)
		}
		err := action()
		j.locked(func() {
			j.opening--
			if err == nil {
				j.stats.Descriptors++
				j.stats.PeakDescriptors = max(j.stats.PeakDescriptors, j.stats.Descriptors)
			}
		})
		return err
	})
}

// release returns a Close that closes inner whatever the hook says, and takes
// one off count the first time.
func (j *Injector) release(op Op, inner io.Closer, count *int) closerFunc {
	uncount := sync.OnceFunc(func() { j.locked(func() { *count-- }) })
	return func() error {
		injected := j.before(op)
		err := inner.Close()
		uncount()
		if injected != nil {
			return injected
		}
		return err
	}
}
